"""The corrected score: one joint repair of every flaw, never a sum of prices."""

from collections.abc import Sequence
from dataclasses import dataclass

from auditkit.auditing.doubts import Doubt
from auditkit.auditing.pricing import method_of, repaired, unlike, whose
from auditkit.auditing.stages import Flaw
from auditkit.errors import CannotScore
from auditkit.evaluation.evaluation import Evaluation
from auditkit.report.parts import Correction, Step, Unrepaired
from auditkit.stats.notation import sentence

_ROUGH = "Its repair is a rough one, for want of the refits that max_refits cut."


@dataclass(frozen=True, eq=False)
class _Path:
    end: Evaluation
    steps: tuple[Step, ...]
    unrepaired: tuple[Unrepaired, ...]
    cut: tuple[Flaw, ...] = ()


def correct(
    reported: Evaluation, flaws: Sequence[Flaw], doubts: Sequence[Doubt]
) -> tuple[Evaluation | None, Correction]:
    """The evaluation with the flaws repaired, if any can be, and the steps that lead to it.

    The user's model is kept unless the reference model, scoring about the same, can follow
    more of the repairs. A doubt, or a repair that was refused its refits, leaves it incomplete.
    """
    if not flaws and not any(doubt.is_stopped for doubt in doubts):
        return None, Correction("none-needed", whose(reported))
    path = _walk(reported, flaws, reported)
    cut = [(flaw.finding.check, flaw.finding.title) for flaw in path.cut]
    if len(path.unrepaired) > sum(flaw.repair is None for flaw in flaws):
        detour = _on_reference(reported, flaws)
        if detour is not None and len(detour.unrepaired) < len(path.unrepaired):
            path = detour
    failed = {(flaw.check, flaw.title) for flaw in path.unrepaired}
    rough = [Unrepaired(*flaw, _ROUGH) for flaw in cut if flaw not in failed]
    left = (*path.unrepaired, *rough, *(doubt.left for doubt in doubts))
    if not path.steps:
        return None, Correction("unpriced", whose(reported), unrepaired=left)
    return path.end, Correction(
        "partial" if left else "complete",
        whose(path.end),
        "pooled" if path.end.strata is None else "within-strata",
        path.steps,
        left,
    )


def _on_reference(reported: Evaluation, flaws: Sequence[Flaw]) -> _Path | None:
    try:
        stand_in = reported.on_reference_model()
        if unlike(stand_in, reported):
            return None
    except CannotScore:
        return None
    first = Step(None, "by the reference model", "reference-model", stand_in.score())
    path = _walk(stand_in, flaws, reported)
    return _Path(path.end, (first, *path.steps), path.unrepaired)


def _walk(evaluation: Evaluation, flaws: Sequence[Flaw], reported: Evaluation) -> _Path:
    steps, unrepaired, cut = [], [], []
    for flaw in flaws:
        check, title = flaw.finding.check, flaw.finding.title
        if flaw.repair is None:
            unrepaired.append(Unrepaired(check, title, "No edit of the evaluation removes it."))
            continue
        if flaw.repair in evaluation.repairs:
            continue
        refusals = reported.source.refusals
        try:
            after = repaired(evaluation, flaw.repair)
        except CannotScore as obstacle:
            reason = flaw.finding.unpriced or sentence(str(obstacle))
            unrepaired.append(Unrepaired(check, title, reason))
        else:
            method = method_of(evaluation, after, reported)
            steps.append(Step(check, flaw.repair.label, method, after.score()))
            evaluation = after
        if flaw.is_cut or reported.source.refusals > refusals:
            cut.append(flaw)
    return _Path(evaluation, tuple(steps), tuple(unrepaired), tuple(cut))
