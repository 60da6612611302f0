"""How one statistic would vary from sample to sample: by its influence, or by resampling."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from auditkit.data.blocks import Pieces, blocks, dot, gathered, length, summed
from auditkit.data.sample import Array, Sample, above_zero, moderated, ones
from auditkit.errors import UndefinedMetric, sentences
from auditkit.metrics.registry import Metric
from auditkit.metrics.statistic import Totals
from auditkit.stats.bootstrap import replicates
from auditkit.stats.measurement import SKEWED, Measurement
from auditkit.stats.results import Estimate
from auditkit.stats.units import Units

_FEW_UNITS = 10
_FEW_PER_FOLD = 5
_CLOSED_FORMS = {"auc": "delong", "proportion": "wilson", "f1": "wilson", "bounded": "wilson"}


def laid_out(metric: Metric, sample: Sample, units: tuple[Units, Units]) -> Measurement | Estimate:
    """The statistic on its units, with no deviations yet, or a NaN Estimate that says why not."""
    try:
        statistic = metric.statistic(sample)
    except UndefinedMetric as reason:
        n = units[0].count(sample.mass)
        return Estimate(np.nan, np.nan, np.nan, np.nan, "undefined", n, str(reason))
    return Measurement(
        sample=sample,
        statistic=statistic,
        bounds=metric.bounds,
        rows=units[0],
        units=units[1],
        deviations=np.empty(0),
        degrees=statistic.degrees,
        method=_CLOSED_FORMS.get(statistic.shape, "t"),
    )


def with_variation(
    measurements: Sequence[Measurement],
    metric: Metric,
    *,
    must_resample: bool = False,
    n_resamples: int = 1000,
    seed: int = 0,
) -> list[Measurement]:
    """With their deviations: in closed form if all have one, unless they must be resampled."""
    found = list(measurements)
    # The bootstrap needs the rows' influence only to correct for skew.
    if not must_resample or any(each.statistic.shape in SKEWED for each in found):
        if len(found) <= 2 and all(m.units.are_rows and m.units.are_single for m in found):
            found = _condensed(found, metric)
        else:
            found = [_linearised(each, metric) for each in found]
    # The deviations of units cannot be paired with those of resamples.
    if any(must_resample or not each.deviations.size for each in found):
        drawn = replicates([(each.statistic, each.units) for each in found], n_resamples, seed)
        found = list(map(_resampled, found, drawn))
    return [_allowing_for_size(each) for each in found]


def _influence(measurement: Measurement, metric: Metric) -> Pieces | None:
    """A fold with only a few entities of a class cannot show how they vary; all folds can."""
    sample, statistic = measurement.sample, measurement.statistic
    if sample.folds is not None and sample.entities is not None and statistic.shape == "auc":
        cells = pd.DataFrame({"fold": sample.folds, "y": sample.y, "entity": sample.entities})
        if cells.groupby(["y", "fold"])["entity"].nunique().min() < _FEW_PER_FOLD:
            return metric.statistic(replace(sample, folds=None)).influence()
    return statistic.influence()


def _linearised(measurement: Measurement, metric: Metric) -> Measurement:
    """With a deviation for each unit, if the statistic has an influence."""
    if (influence := _influence(measurement, metric)) is None:
        return measurement
    units = measurement.units
    deviations = units.total_of(influence)
    if not units.are_single:
        deviations /= np.sqrt(units.copies)
    _, skewness = _moments(deviations, units.copies, measurement.statistic.shape in SKEWED)
    return replace(measurement, deviations=deviations, skewness=skewness)


def _condensed(measurements: Sequence[Measurement], metric: Metric) -> list[Measurement]:
    """As `_linearised`, for one statistic or two whose rows are their units.

    It keeps two deviations for each piece, in place of one for each row.
    """
    influences = [each for m in measurements if (each := _influence(m, metric)) is not None]
    if not influences or len(influences) < len(measurements):
        return list(measurements)  # Unless each has an influence, all are resampled.
    is_skewed = measurements[0].statistic.shape in SKEWED
    each = np.array([_in_plane(piece, is_skewed) for piece in _in_step(influences, measurements)])
    condensed = []
    for measurement, (along, across, skews) in zip(
        measurements, each.transpose(1, 2, 0), strict=True
    ):
        errors = np.hypot(along, across)
        # A sum of cubes: each piece counts by the cube of its share of the error.
        skewness = dot(skews, (errors / (length(errors) or 1)) ** 3)
        deviations = np.append(along, across)
        condensed.append(replace(measurement, deviations=deviations, skewness=skewness))
    return condensed


def _in_step(
    influences: Sequence[Pieces], measurements: Sequence[Measurement]
) -> Iterator[Sequence[Array]]:
    """The influence of the same rows on each statistic, a piece at a time."""
    if len(influences) == 1 or all(isinstance(each.statistic, Totals) for each in measurements):
        for pieces in zip(*influences, strict=True):
            yield [values for _, values in pieces]
        return
    # Each comes in an order of its own, so one is held while the other passes.
    first, second = influences
    unmet = gathered(first, len(measurements[0].sample))
    for rows, values in second:
        yield unmet[rows].copy(), values
        unmet[rows] = 0
    # What is left belongs to rows that only the first has an influence for.
    for rows in blocks(len(unmet)):
        if unmet[rows].any():
            yield unmet[rows], np.zeros_like(unmet[rows])


def _in_plane(vectors: Sequence[Array], is_skewed: bool) -> list[tuple[float, float, float]]:
    """For one vector or two: how far each reaches along the first and across it, and its skewness.

    Those two coordinates keep their lengths and their dot product.
    """
    first, copies = vectors[0], ones(len(vectors[0]))
    error, skewness = _moments(first, copies, is_skewed)
    found = [(error, 0.0, skewness)]
    for other in vectors[1:]:
        direction = _direction(first)
        along = dot(direction, other)
        across = length(other - along * direction)
        found.append((along, across, _moments(other, copies, is_skewed)[1]))
    return found


def _direction(vector: Array) -> Array:
    """The vector at length 1, however tiny or huge it is, or zeros if it points nowhere."""
    scaled = moderated(vector)
    return scaled / size if 0 < (size := length(scaled)) < np.inf else np.zeros(len(vector))


def _moments(deviations: Array, copies: Array, is_skewed: bool) -> tuple[float, float]:
    """The standard error that these give, and the skewness if it is allowed for."""
    error = length(deviations)
    if not (is_skewed and error):
        return error, 0.0
    return error, summed(lambda d, n: _cubes(d / error, n), deviations, copies)


def _cubes(deviations: Array, copies: Array) -> float:
    return dot(deviations * deviations, deviations / np.sqrt(copies))


def _resampled(measurement: Measurement, values: Array) -> Measurement:
    n_resamples, defined = len(values), np.isfinite(values)
    kept = int(defined.sum())
    note = f"{n_resamples - kept:,} of {n_resamples:,} resamples had no value, and were skipped."
    deviations = np.full(n_resamples, np.nan)
    if kept > 1:
        deviations = np.where(defined, values - values[defined].mean(), 0) / np.sqrt(kept - 1)
    return replace(
        measurement,
        deviations=deviations,
        method="bootstrap",
        replicates=np.where(defined, values, np.nan),
        note=note if kept < n_resamples else None,
    )


def _allowing_for_size(measurement: Measurement) -> Measurement:
    """Widen for few entities, as the cluster jackknife does, or withhold the interval."""
    units = measurement.units
    masses = units.total(measurement.statistic.mass)
    count, clustered = units.count_where(above_zero(masses)), units.kind == "entities"
    scale, degrees, note = 1.0, measurement.degrees, None
    if count < 2 + clustered or degrees < 1:
        scale, note = np.nan, f"There are too few {units.kind} for an interval."
    elif measurement.statistic.shape == "auc" and _smaller_class(measurement) < 2:
        scale, note = np.nan, "A class has only one row, or one entity, so there is no interval."
    elif clustered:
        # Counting unequal entities as equal drops coverage to 88% when a few hold most rows.
        effective = max(round(units.effective_count_of(masses), 6), 3)
        scale, degrees = np.sqrt(effective / (effective - 2)), effective - 2
        if effective < _FEW_UNITS:
            note = f"The interval rests on only {effective:.0f} entities, allowing for their sizes."
    return replace(
        measurement,
        deviations=measurement.deviations if scale == 1 else measurement.deviations * scale,
        degrees=degrees,
        note=sentences(measurement.note, note),
    )


def _smaller_class(measurement: Measurement) -> int:
    statistic = measurement.statistic
    return min(map(measurement.units.count, (statistic.tried, statistic.untried)))
