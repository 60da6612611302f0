"""Measure a metric on samples. An undefined metric gives NaN and a note, never an error."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral

import numpy as np
import pandas as pd

from auditkit.data.limits import MOST_RESAMPLES
from auditkit.data.sample import Array, Sample, positions_by_code
from auditkit.errors import InputError, UndefinedMetric, suggestion
from auditkit.metrics.registry import Metric
from auditkit.metrics.statistic import Statistic, sentences
from auditkit.stats.bootstrap import replicates
from auditkit.stats.contrast import Contrast
from auditkit.stats.measurement import SKEWED, Measurement
from auditkit.stats.merged.cells import refined, sample_note, stand_ins
from auditkit.stats.results import Difference, Estimate
from auditkit.stats.units import Units, independent_units, row_units

METHODS = ("auto", "bootstrap", "delong")
_FEWEST_RESAMPLES = 10
_FEW_UNITS = 10
_FEW_PER_FOLD = 5
_CLOSED_FORMS = {"auc": "delong", "proportion": "wilson", "f1": "wilson", "bounded": "wilson"}


def measure(
    sample: Sample, metric: Metric, *, method: str = "auto", n_resamples: int = 1000, seed: int = 0
) -> Estimate:
    """A metric's value on a sample, with its interval."""
    (found,) = measure_together([sample], metric, method, n_resamples, seed)
    return found.estimate() if isinstance(found, Measurement) else found


def difference(
    baseline: Sample,
    other: Sample,
    metric: Metric,
    *,
    method: str = "auto",
    n_resamples: int = 1000,
    seed: int = 0,
) -> Difference:
    """The metric on `other` minus that on `baseline`, paired on whatever rows they share."""
    first, second = measure_together([baseline, other], metric, method, n_resamples, seed)
    if isinstance(first, Measurement) and isinstance(second, Measurement):
        return Contrast(first, second).difference()
    undefined = second if isinstance(first, Measurement) else first
    return Difference(**vars(undefined), p_value=np.nan)


def measure_groups(
    sample: Sample,
    codes: Array,
    metric: Metric,
    *,
    n_groups: int | None = None,
    method: str = "auto",
    n_resamples: int = 1000,
    seed: int = 0,
) -> list[Estimate]:
    """Measure the rows of each code from 0 up, empty groups included. Code -1 is in no group."""
    groups = positions_by_code(codes, codes.max(initial=-1) + 1 if n_groups is None else n_groups)
    return [
        measure(sample.take(rows), metric, method=method, n_resamples=n_resamples, seed=seed)
        for rows in groups
    ]


def measure_together(
    samples: Sequence[Sample], metric: Metric, method: str, n_resamples: int, seed: int
) -> list[Measurement | Estimate]:
    """Measure samples on shared units. Where the metric is undefined, a NaN Estimate says why."""
    _check_settings(metric, method, n_resamples, seed)
    if held := stand_ins(samples, metric):
        note, measured = (
            sample_note(samples, held),
            measure_together(held, metric, method, n_resamples, seed),
        )
        return [replace(each, note=sentences(note, each.note)) for each in measured]
    if method == "bootstrap" and metric.uses == "predictions" and metric.is_built_in:
        samples = _as_cell_counts(samples)
    rows = row_units(samples)
    units = independent_units(samples, rows)
    found: list[Measurement | Estimate] = []
    for sample, its_rows, its_units in zip(samples, rows, units, strict=True):
        try:
            statistic = metric.statistic(sample)
        except UndefinedMetric as reason:
            n = its_rows.count(sample.mass)
            found.append(Estimate(np.nan, np.nan, np.nan, np.nan, "undefined", n, str(reason)))
            continue
        # One row's influence is too rough to show how two maxima vary together.
        resamples = method == "bootstrap" or (statistic.shape == "maximum" and len(samples) > 1)
        # The bootstrap needs the rows' influence only to correct for skew.
        needed = not resamples or statistic.shape in SKEWED
        influence = _influence(sample, statistic, metric) if needed else None
        each = _linearised(sample, statistic, influence, metric, its_rows, its_units)
        if resamples or influence is None:
            each = _resampled(each, n_resamples, seed)
        found.append(refined(_allowing_for_size(each), metric))
    return found


def _influence(sample: Sample, statistic: Statistic, metric: Metric) -> Array | None:
    """A fold with only a few entities of a class cannot show how they vary; all folds can."""
    if sample.folds is not None and sample.entities is not None and statistic.shape == "auc":
        cells = pd.DataFrame({"fold": sample.folds, "y": sample.y, "entity": sample.entities})
        if cells.groupby(["y", "fold"])["entity"].nunique().min() < _FEW_PER_FOLD:
            return metric.statistic(replace(sample, folds=None)).influence()
    return statistic.influence()


def _linearised(
    sample: Sample,
    statistic: Statistic,
    influence: Array | None,
    metric: Metric,
    rows: Units,
    units: Units,
) -> Measurement:
    deviations, skewness = np.empty(0), 0.0
    if influence is not None:
        root = 1.0 if units.are_single else np.sqrt(units.copies)
        deviations = units.total(influence) / root
        if statistic.shape in SKEWED and (length := np.linalg.norm(deviations)):
            scaled = deviations / length
            skewness = float((scaled * scaled) @ (scaled / root))
    return Measurement(
        sample=sample,
        statistic=statistic,
        bounds=metric.bounds,
        rows=rows,
        units=units,
        deviations=deviations,
        degrees=statistic.degrees,
        method=_CLOSED_FORMS.get(statistic.shape, "t"),
        skewness=skewness,
    )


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
    units, mass = measurement.units, measurement.statistic.mass
    count, clustered = units.count(mass), units.kind == "entities"
    scale, degrees, note = 1.0, measurement.degrees, None
    if count < 2 + clustered or degrees < 1:
        scale, note = np.nan, f"There are too few {units.kind} for an interval."
    elif measurement.statistic.shape == "auc" and _smaller_class(measurement) < 2:
        scale, note = np.nan, "A class has only one row, or one entity, so there is no interval."
    elif clustered:
        # Counting unequal entities as equal drops coverage to 88% when a few hold most rows.
        effective = max(round(units.effective_count(mass), 6), 3)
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
    mass, positive = measurement.statistic.mass, measurement.statistic.tried
    return min(map(measurement.units.count, (positive, mass - positive)))


def _as_cell_counts(samples: Sequence[Sample]) -> Sequence[Sample]:
    """Merge rows that every model labels alike, so that cells are resampled and not rows."""
    first = samples[0]
    for sample in samples:
        apart = (sample.weights, sample.entities, sample.queries, sample.folds, sample.strata)
        if sample.predictions is None or not sample.classes or any(a is not None for a in apart):
            return samples
        if not all(
            np.array_equal(getattr(sample, a), getattr(first, a)) for a in ("rows", "counts")
        ):
            return samples
    if not len(first) or len(row_units([first])[0].keys) < len(first):
        return samples
    cells = np.zeros(len(first), dtype=np.int64)
    for sample in samples:
        width = len(sample.classes)
        cells = pd.factorize((cells * width + sample.y) * width + sample.predicted, sort=True)[0]
    counts = np.bincount(cells, first.counts)
    examples = np.empty(len(counts), dtype=np.int64)
    examples[cells] = np.arange(len(cells))
    return [replace(sample.take(examples), rows=None, counts=counts) for sample in samples]


def _check_settings(metric: Metric, method: str, n_resamples: int, seed: int) -> None:
    if method not in METHODS:
        raise InputError(f"There is no method {method!r}. {suggestion(method, METHODS)}")
    if method == "delong" and not metric.name.startswith("roc_auc"):
        raise InputError(f"DeLong's method is for roc_auc, not {metric.name}. Use method='auto'.")
    if (
        not isinstance(n_resamples, Integral)
        or not _FEWEST_RESAMPLES <= n_resamples <= MOST_RESAMPLES
    ):
        raise InputError(
            f"n_resamples is {n_resamples!r}. Pass a whole number, at least {_FEWEST_RESAMPLES} "
            f"and at most the limit of {MOST_RESAMPLES:,}."
        )
    if not isinstance(seed, Integral):
        raise InputError(f"The seed is {seed!r}. Pass a whole number.")
