"""How one statistic would vary from sample to sample: by its influence, or by resampling."""

from dataclasses import replace

import numpy as np
import pandas as pd

from auditkit.data.blocks import Pieces, dot, length, summed
from auditkit.data.sample import Array, Sample, ones
from auditkit.errors import sentences
from auditkit.metrics.registry import Metric
from auditkit.metrics.statistic import Statistic
from auditkit.stats.bootstrap import replicates
from auditkit.stats.measurement import SKEWED, Measurement
from auditkit.stats.units import Units

_FEW_UNITS = 10
_FEW_PER_FOLD = 5
_CLOSED_FORMS = {"auc": "delong", "proportion": "wilson", "f1": "wilson", "bounded": "wilson"}


def with_variation(
    sample: Sample,
    statistic: Statistic,
    metric: Metric,
    rows: Units,
    units: Units,
    *,
    is_alone: bool,
    must_resample: bool,
    n_resamples: int,
    seed: int,
) -> Measurement:
    """The statistic with its deviations, in closed form unless it has none or must be resampled."""
    # The bootstrap needs the rows' influence only to correct for skew.
    is_needed = not must_resample or statistic.shape in SKEWED
    influence = _influence(sample, statistic, metric) if is_needed else None
    measurement = Measurement(
        sample=sample,
        statistic=statistic,
        bounds=metric.bounds,
        rows=rows,
        units=units,
        deviations=np.empty(0),
        degrees=statistic.degrees,
        method=_CLOSED_FORMS.get(statistic.shape, "t"),
    )
    if influence is not None:
        measurement = _linearised(measurement, influence, is_alone)
    if must_resample or influence is None:
        measurement = _resampled(measurement, n_resamples, seed)
    return _allowing_for_size(measurement)


def _influence(sample: Sample, statistic: Statistic, metric: Metric) -> Pieces | None:
    """A fold with only a few entities of a class cannot show how they vary; all folds can."""
    if sample.folds is not None and sample.entities is not None and statistic.shape == "auc":
        cells = pd.DataFrame({"fold": sample.folds, "y": sample.y, "entity": sample.entities})
        if cells.groupby(["y", "fold"])["entity"].nunique().min() < _FEW_PER_FOLD:
            return metric.statistic(replace(sample, folds=None)).influence()
    return statistic.influence()


def _linearised(measurement: Measurement, influence: Pieces, is_alone: bool) -> Measurement:
    """With the deviations of units or, if it is paired with nothing, their length in each piece."""
    units, is_skewed = measurement.units, measurement.statistic.shape in SKEWED
    if is_alone and units.are_rows and units.are_single:
        each = [_moments(values, ones(len(values)), is_skewed) for _, values in influence]
        deviations, skews = np.transpose(each)
        # A sum of cubes: each piece counts by the cube of its share of the error.
        skewness = dot(skews, (deviations / (length(deviations) or 1)) ** 3)
    else:
        deviations = units.total_of(influence)
        if not units.are_single:
            deviations /= np.sqrt(units.copies)
        _, skewness = _moments(deviations, units.copies, is_skewed)
    return replace(measurement, deviations=deviations, skewness=skewness)


def _moments(deviations: Array, copies: Array, is_skewed: bool) -> tuple[float, float]:
    """The standard error that these give, and the skewness if it is allowed for."""
    error = length(deviations)
    if not (is_skewed and error):
        return error, 0.0
    return error, summed(lambda d, n: _cubes(d / error, n), deviations, copies)


def _cubes(deviations: Array, copies: Array) -> float:
    return dot(deviations * deviations, deviations / np.sqrt(copies))


def _resampled(measurement: Measurement, n_resamples: int, seed: int) -> Measurement:
    values = replicates(measurement.statistic, measurement.units, n_resamples, seed)
    defined = np.isfinite(values)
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
    count, clustered = units.count_where(masses > 0), units.kind == "entities"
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
