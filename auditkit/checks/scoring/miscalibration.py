from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from auditkit.checks.check import check
from auditkit.checks.needs import Need
from auditkit.checks.scoring.stakes import rests_on_probabilities
from auditkit.checks.signal import Signal
from auditkit.data.blocks import summed
from auditkit.data.sample import Array, Sample
from auditkit.evaluation.evaluation import Evaluation
from auditkit.metrics.calibration import SLOPE
from auditkit.metrics.probabilities import forecasts
from auditkit.metrics.registry import get
from auditkit.stats.intervals import two_sided_p
from auditkit.stats.means import mean_over
from auditkit.stats.measuring import measure
from auditkit.stats.notation import percent, with_interval
from auditkit.stats.results import distance
from auditkit.stats.units import units_of

_PROBABILITIES = Need(
    lambda e: not np.isnan(get("brier").value_or_nan(e.sample)), "scores that are probabilities"
)
_CONFIDENCE_FLOOR = 0.05
_ADVICE = "Recalibrate on validation rows, as scikit-learn's CalibratedClassifierCV does."


@check(family="scoring", needs=("classes", _PROBABILITIES), scope="output")
def miscalibration(
    evaluation: Evaluation, *, least_slope: float = 0.8, level_error: float = 0.25
) -> Iterator[Signal]:
    """Can the scores be read as probabilities?

    Why it matters
    --------------
    A model can rank rows well and still say 90% of what happens 60% of the time. Whoever prices,
    plans or sets a threshold by those numbers is misled.

    How it decides
    --------------
    It makes two tests. The calibration slope, which is 1 for true probabilities, must not be
    significantly under `least_slope` or over its inverse: 0.8 to 1.25. And the mean probability
    must not miss the observed rate significantly, by `level_error` of the rarer class's share.
    With more than two classes both read the probability of the likeliest class, whose mean may
    miss by 0.05. What it finds is information, unless the headline scores probabilities or costs
    are declared, and `overfitting` has not warned of the cause. Errors that cancel over the range
    of the scores escape both tests: read the reliability curve.

    When it is acceptable
    ---------------------
    The scores are only used to rank, or with a threshold chosen on validation rows.

    How to fix
    ----------
    Recalibrate on rows that the model was not fitted on. Class weights and resampling both bias
    probabilities, so recalibrate after them.
    """
    sample = evaluation.out_of_fold.with_moderate_weights()
    advisory = not rests_on_probabilities(evaluation)
    for signal in (_slope(sample, least_slope), _level(sample, level_error)):
        yield replace(signal, advice=_ADVICE, advisory=advisory, symptom_of=("overfitting",))


def _slope(sample: Sample, least_slope: float) -> Signal:
    slope = measure(sample, SLOPE)
    if np.isnan(slope.value):
        return Signal(f"The calibration slope is undefined. {slope.note}", "undecided")
    is_extreme = slope.value < 1
    effect, floor = distance(slope, 1), 1 - least_slope if is_extreme else 1 / least_slope - 1
    lean = ""
    if effect.value > floor:
        lean = f": the probabilities lean to being too {'extreme' if is_extreme else 'timid'}"
    return Signal(
        f"The calibration slope is {with_interval(slope)}, where 1 is right{lean}.",
        "test",
        effect=effect,
        quantity="its distance from 1",
        floor=floor,
        p_value=_p_value(max(effect.value - floor, 0), slope.standard_error, sample),
        evidence={"slope": slope},
    )


def _level(sample: Sample, level_error: float) -> Signal:
    total = sample.mass.sum()
    said, seen, variance = summed(_level_sums, sample) / [total, total, 1]
    gap = mean_over(sample, lambda rows: np.subtract(*forecasts(rows), dtype=float))
    # When a rare outcome happens to be rarer still, the rows understate their own variance.
    error = np.maximum(gap.standard_error, np.sqrt(variance) / total)
    is_binary = sample.task == "binary"
    what = "the positive class" if is_binary else "the likeliest class"
    return Signal(
        f"The mean probability of {what} is {percent(said)}, and it occurs in {percent(seen)} of "
        "the test rows.",
        "test",
        effect=distance(gap),
        quantity="the gap",
        floor=level_error * min(seen, 1 - seen) if is_binary else _CONFIDENCE_FLOOR,
        p_value=_p_value(gap.value, float(error), sample),
        evidence={"mean_probability": said, "observed_rate": seen},
    )


def _level_sums(rows: Sample) -> Array:
    """The weighted totals of probabilities and of outcomes, and the variance that is foretold."""
    (probability, outcome), mass = forecasts(rows), rows.mass
    variances = mass**2 * probability * (1 - probability) / np.maximum(rows.observations, 1)
    return np.array([(mass * probability).sum(), (mass * outcome).sum(), variances.sum()])


def _p_value(value: float, error: float, sample: Sample) -> float:
    """Two-sided, since the rows chose the direction."""
    ((_, units),) = units_of([sample])
    degrees = len(units.keys) - 2 if units.kind == "entities" else np.inf
    return two_sided_p(value, error, degrees)
