"""The mean of one value per row, tested against zero."""

from dataclasses import replace

import numpy as np

from auditkit.data.sample import Array, Sample
from auditkit.metrics.registry import Metric
from auditkit.metrics.statistic import mean_of
from auditkit.stats.intervals import two_sided_p
from auditkit.stats.measurement import Measurement
from auditkit.stats.measuring import measure_together
from auditkit.stats.results import Difference

_MEAN = Metric(
    name="mean",
    direction="higher",
    bounds=(-np.inf, np.inf),
    tasks=("density",),
    uses="scores",
    build=lambda sample: replace(mean_of(sample, lambda rows: rows.y), shape="symmetric"),
)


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
    (found,) = measure_together([sample], _MEAN, "auto", 1000, 0)
    if not isinstance(found, Measurement):
        return Difference(**vars(found), p_value=np.nan)
    p_value = two_sided_p(found.value, found.error, found.degrees)
    if found.error == 0:  # Equal values have no t statistic, so the sign test speaks for them.
        p_value = max(p_value, 2.0 ** (1 - found.units.count(sample.mass)))
    return Difference(**vars(found.estimate()), p_value=p_value)
