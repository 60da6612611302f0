"""How much worse one set of rows fares than another."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from auditkit.data.sample import Sample
from auditkit.metrics.metric import CLASSIFICATION
from auditkit.metrics.registry import Metric
from auditkit.metrics.statistic import Statistic, mean_of
from auditkit.stats.contrast import Contrast
from auditkit.stats.measurement import Measurement
from auditkit.stats.measuring import measure_together
from auditkit.stats.results import Estimate, one_sided
from auditkit.stats.sizes import count_codes

# With fewer independent rows than this behind a rate or a class, no interval is to be trusted.
FEWEST = 10


def _selected(sample: Sample) -> Statistic:
    return replace(mean_of(sample, lambda rows: rows.predicted), shape="proportion", degrees=np.inf)


# It has no public name, since neither direction is better in itself.
SELECTION_RATE = Metric(
    name="selection_rate",
    direction="higher",
    bounds=(0, 1),
    tasks=CLASSIFICATION,
    uses="predictions",
    build=_selected,
)


@dataclass(frozen=True)
class Gap:
    """A figure for some rows, and the `baseline` that it is held against.

    `effect` is positive where those rows fare worse, and `p_value` is one-sided.
    """

    own: Estimate
    baseline: float
    effect: Estimate
    p_value: float


def gap(rows: Sample, others: Sample, metric: Metric, *, seed: int = 0) -> Gap | None:
    """How far `rows` fall short of different `others`, or None if either has too few to say."""
    sides = [rows, others]
    apart = all(side.entities is None and side.queries is None for side in sides)
    measured = partial(measure_together, metric=metric, method="auto", n_resamples=1000, seed=seed)
    own, other = measured([rows]) + measured([others]) if apart else measured(sides)
    if not (isinstance(own, Measurement) and isinstance(other, Measurement)):
        return None
    if min(_support(own), _support(other)) < FEWEST:
        return None
    lower, higher = (own, other) if metric.direction == "higher" else (other, own)
    effect = Contrast(lower, higher, apart).difference()
    p_value = one_sided(effect)
    if own.statistic.shape == "proportion":
        # Far in the tail, where a corrected test decides, the normal law flatters rare events.
        p_value = max(p_value, _fisher_tail(higher, lower))
    return Gap(own.estimate(), other.value, effect, p_value)


def count_units(sample: Sample) -> int:
    """How many independent observations, or entities, a sample holds."""
    if sample.entities is None:
        return int(sample.observations.sum())
    return count_codes(sample, sample.entities)


def _support(measurement: Measurement) -> int:
    """How many independent rows the figure rests on: for an AUC, those of the smaller class."""
    statistic, units = measurement.statistic, measurement.units
    if statistic.shape == "auc":
        return min(units.count((statistic.mass > 0) & (measurement.sample.y == y)) for y in (0, 1))
    return units.count(statistic.tried)


def _fisher_tail(higher: Measurement, lower: Measurement) -> float:
    from scipy.stats import hypergeom

    sides = (higher, lower)
    sizes = [round(side.rows.effective_count(side.statistic.tried)) for side in sides]
    hits = [round(side.value * size) for side, size in zip(sides, sizes, strict=True)]
    return float(hypergeom.sf(hits[0] - 1, sum(sizes), sum(hits), sizes[0]))
