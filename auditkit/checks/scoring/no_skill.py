import math
from collections.abc import Iterator
from dataclasses import replace

from auditkit.analysis.baselines import Skill, skill_over_chance, skill_over_previous_value
from auditkit.checks.check import check
from auditkit.checks.needs import Need
from auditkit.checks.signal import Signal
from auditkit.evaluation.evaluation import Evaluation
from auditkit.evaluation.splits import crossing_rows
from auditkit.metrics.registry import get
from auditkit.report.notation import metric_name, number, with_interval

_TARGET = Need(lambda e: e.labels.task != "density", "a target that a trivial rule could predict")
_FEWEST_ROWS = 10
# The usual floor of 0.02 is this share of the way from an AUC of 0.5 to 1.
_SHARE_OF_ROOM = 0.04
_USEFUL_AUC = 0.6
_ADVICE = (
    "Report the baseline beside the score. Check the labels, the positive class and the "
    "threshold; if they are right, the model needs better inputs."
)


@check(family="scoring", needs=(_TARGET,), tests=False)
def no_skill(
    evaluation: Evaluation, *, least_gain: float = 0.02, previous_value: bool = True
) -> Iterator[Signal]:
    """Does the model beat the majority class, the mean, a random order or yesterday's value?

    Why it matters
    --------------
    A score means little until it is set against what no model at all would get: 95% accuracy
    where 95% of rows are of one class, or a forecast that is worse than "the same again".

    How it decides
    --------------
    It scores the best constant prediction for the test rows (in a ranking, a random order of the
    retrieved items), and pairs it with the model. It warns if the whole interval of the gain lies
    under `least_gain`: 0.02, or 2% of a loss, and less where the baseline is near 0 or near
    perfect. It also warns if the scores are not shown to rank better than chance, and ROC AUC is
    shown to be under 0.6. It passes only if the gain is shown to be above zero. A metric that a
    constant can do well on, such as recall, gives way to balanced accuracy, ROC AUC or R².

    With `time`, the model must also beat the target of the latest earlier time, within each
    entity if there is one. That is left out for new entities, and for a target that never
    changes within one. Seasonal baselines are not tried, and the interval does not allow for
    errors that are correlated in time.

    When it is acceptable
    ---------------------
    A tiny gain pays at your volume: lower `least_gain`. The previous value is not yet known when
    the prediction is made: set `previous_value` to false.

    How to fix
    ----------
    Check the labels, the direction of the scores and the threshold. Then look for better inputs.
    """
    skill = skill_over_chance(evaluation, evaluation.metric)
    if skill is None:
        yield Signal("No prediction could beat a trivial one on these rows.", "undecided")
        return
    signal = _judged(skill, least_gain)
    if signal.basis == "undecided":
        signal = _ranking_by_chance(evaluation) or signal
    yield from _shown(signal)
    is_worth_asking = signal.basis != "rule" and previous_value and _has_history(evaluation)
    if is_worth_asking and (skill := skill_over_previous_value(evaluation, skill.metric)):
        yield from _shown(_about_history(_judged(skill, least_gain), evaluation))


def _judged(skill: Skill, least_gain: float) -> Signal:
    gain, floor = skill.gain, _floor(skill, least_gain)
    figures = (
        f"{metric_name(skill.metric.name)} {number(skill.model_score)} against "
        f"{number(skill.baseline_score)}, a gain of {with_interval(gain)}"
    )
    evidence = {
        "metric": skill.metric.name,
        "baseline": skill.baseline,
        "model_score": skill.model_score,
        "baseline_score": skill.baseline_score,
        "gain": gain,
        "floor": floor,
    }
    if gain.n >= _FEWEST_ROWS and gain.high < floor:
        how = "worse" if gain.high < 0 else "barely better" if gain.low > 0 else "no better"
        title = f"The model does {how} than {skill.baseline}: {figures}."
        return Signal(title, "rule", advice=_ADVICE, evidence=evidence)
    if gain.n >= _FEWEST_ROWS and gain.low > 0:
        return Signal(f"The model beats {skill.baseline}: {figures}.", "clear")
    title = f"The test rows do not show that the model beats {skill.baseline}: {figures}."
    return Signal(title, "undecided", advice="Score more rows.", evidence=evidence)


def _floor(skill: Skill, least_gain: float) -> float:
    if skill.metric.is_loss:
        return least_gain * skill.room
    # To double an average precision of 0.001 is skill, and so is going from 0.99 to 1.
    is_share = skill.metric.bounds == (0, 1) and skill.metric.direction == "higher"
    doubling = skill.baseline_score if is_share and skill.baseline_score else math.inf
    return min(least_gain, _SHARE_OF_ROOM * skill.room, doubling)


def _ranking_by_chance(evaluation: Evaluation) -> Signal | None:
    """Ruling out a gain of 0.02 takes some 10,000 rows; ruling out a useful ranking, hundreds."""
    auc = evaluation.score(get("roc_auc"))
    if not (auc.low <= 0.5 and auc.high < _USEFUL_AUC):
        return None
    title = f"The scores rank rows little or no better than chance: ROC AUC {with_interval(auc)}."
    return Signal(title, "rule", advice=_ADVICE, evidence={"roc_auc": auc})


def _has_history(evaluation: Evaluation) -> bool:
    """Whether the model, in use, could know the earlier targets of what it predicts."""
    roles, entities = evaluation.roles, evaluation.entities
    if not roles.time or evaluation.labels.task == "ranking" or "new-entities" in roles.deployment:
        return False
    if entities is None or not evaluation.has_train:
        return True
    return bool(crossing_rows(evaluation.splits, entities).size)


def _about_history(signal: Signal, evaluation: Evaluation) -> Signal:
    return replace(
        signal,
        columns=tuple(filter(None, (evaluation.roles.time, evaluation.roles.entity))),
        advice="Report that baseline beside the score, and give the model the previous value.",
        question="Is the previous value of the target known when the prediction is made?",
        answer="check_options.no-skill.previous_value = false",
    )


def _shown(signal: Signal) -> Iterator[Signal]:
    """A gain that is in doubt is worth a line of the report, though it proves nothing."""
    yield signal
    if signal.basis == "undecided":
        yield replace(signal, basis="note")
