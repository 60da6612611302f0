"""The mean of one value per row, tested against zero."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from auditkit.data.sample import Array, Sample
from auditkit.metrics.registry import Metric
from auditkit.metrics.statistic import mean_of
from auditkit.stats.intervals import two_sided_p
from auditkit.stats.measurement import Measurement
from auditkit.stats.results import Difference
from auditkit.stats.units import units_of
from auditkit.stats.variation import laid_out, with_variation


def mean_estimate(
    values: Array,
    *,
    weights: Array | None = None,
    counts: Array | None = None,
    entities: Array | None = None,
) -> Difference:
    """A t interval and test, on the sums within entities if there are any."""
    values = np.asarray(values, dtype=float)
    sample = Sample("density", values, values, weights=weights, counts=counts, entities=entities)
    return mean_over(sample, lambda rows: rows.y)


def mean_over(sample: Sample, values: Callable[[Sample], Array]) -> Difference:
    """The same, for a function that gives each row of a sample with scores a value of its own."""
    mean = Metric(
        name="mean",
        direction="higher",
        bounds=(-np.inf, np.inf),
        tasks=(sample.task,),
        uses="scores",
        build=lambda rows: replace(mean_of(rows, values), shape="symmetric"),
    )
    found = laid_out(mean, sample, *units_of([sample]))
    if not isinstance(found, Measurement):
        return Difference(**vars(found), p_value=np.nan)
    (found,) = with_variation([found], mean)
    p_value = two_sided_p(found.value, found.error, found.degrees)
    if found.error == 0:  # Equal values have no t statistic, so the sign test speaks for them.
        p_value = max(p_value, 2.0 ** (1 - found.units.count(sample.mass)))
    return Difference(**vars(found.estimate()), p_value=p_value)
