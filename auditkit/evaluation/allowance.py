"""A price that is taken off a score, where no refit can undo the flaw."""

import math
from dataclasses import replace

from auditkit.metrics.registry import Metric
from auditkit.stats.intervals import two_sided_p
from auditkit.stats.results import Difference, Estimate


def discounted(score: Estimate, allowance: Difference, metric: Metric) -> Estimate:
    """The score and its interval, made worse by the allowance and wider by its doubt."""
    shift = -allowance.value if metric.direction == "higher" else allowance.value
    below, above = (
        math.hypot(end - score.value, 1.96 * allowance.standard_error)
        for end in (score.low, score.high)
    )
    lowest, highest = metric.bounds
    value, low, high = (
        min(max(score.value + shift + step, lowest), highest) for step in (0, -below, above)
    )
    return replace(score, value=value, low=low, high=high)


def with_allowance(loss: Difference, allowance: Difference) -> Difference:
    """A measured loss and an allowance together."""
    if loss.value == 0 and not loss.standard_error > 0:
        return allowance
    value = loss.value + allowance.value
    error = math.hypot(loss.standard_error, allowance.standard_error)
    return replace(
        loss,
        value=value,
        low=loss.low + allowance.low,
        high=loss.high + allowance.high,
        standard_error=error,
        p_value=two_sided_p(value, error),
    )
