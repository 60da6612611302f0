"""Measure a metric on samples. An undefined metric gives NaN and a note, never an error."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral

import numpy as np

from auditkit.data.blocks import blocks
from auditkit.data.limits import MOST_RESAMPLES
from auditkit.data.sample import Array, Sample
from auditkit.data.sorting import positions_by_code
from auditkit.errors import InputError, sentences, suggestion
from auditkit.metrics.registry import Metric
from auditkit.stats.confusion_cells import as_confusion_cells
from auditkit.stats.contrast import Contrast
from auditkit.stats.measurement import Measurement
from auditkit.stats.merged.cells import refined, sample_note, stand_ins
from auditkit.stats.results import Difference, Estimate
from auditkit.stats.units import units_of
from auditkit.stats.variation import laid_out, with_variation
from auditkit.threads import on_threads

METHODS = ("auto", "bootstrap", "delong")
_FEWEST_RESAMPLES = 10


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
    sample: Sample, codes: Array, metric: Metric, *, n_groups: int, seed: int = 0
) -> list[Estimate]:
    """Measure the rows of each code from 0 up, empty groups included. Code -1 is in no group."""
    groups = positions_by_code(codes, n_groups)
    return [measure(sample.take(rows), metric, seed=seed) for rows in groups]


def measure_together(
    samples: Sequence[Sample], metric: Metric, method: str, n_resamples: int, seed: int
) -> list[Measurement | Estimate]:
    """Measure samples on shared units. Where the metric is undefined, a NaN Estimate says why."""
    _check_settings(metric, method, n_resamples, seed)
    if held := stand_ins(samples, metric):
        note = sample_note(samples, held)
        measured = measure_together(held, metric, method, n_resamples, seed)
        return [replace(each, note=sentences(note, each.note)) for each in measured]
    is_costly = method == "bootstrap" or len(blocks(max(map(len, samples)))) > 1
    if is_costly and metric.uses == "predictions" and metric.is_built_in:
        samples = as_confusion_cells(samples)
    found = _each_laid_out(samples, metric)
    defined = [each for each in found if isinstance(each, Measurement)]
    # One row's influence is too rough to show how two maxima vary together.
    are_maxima = len(samples) > 1 and any(each.statistic.shape == "maximum" for each in defined)
    varied = with_variation(
        defined,
        metric,
        must_resample=method == "bootstrap" or are_maxima,
        n_resamples=n_resamples,
        seed=seed,
    )
    done = {before: refined(after, metric) for before, after in zip(defined, varied, strict=True)}
    return [done[each] if isinstance(each, Measurement) else each for each in found]


def _each_laid_out(samples: Sequence[Sample], metric: Metric) -> list[Measurement | Estimate]:
    """Long samples are sorted at the same time. A user's own function may not be thread-safe."""
    is_shared = metric.is_built_in and len(blocks(min(map(len, samples)))) > 1
    pairs = [*zip(samples, units_of(samples), strict=True)]
    return on_threads(lambda pair: laid_out(metric, *pair), pairs, None if is_shared else 1)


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
