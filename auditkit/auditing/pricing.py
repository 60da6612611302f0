"""What one repair costs the score."""

import math
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, replace

from auditkit.errors import CannotScore, InputError, OutOfRefits
from auditkit.evaluation.evaluation import Evaluation, Repair
from auditkit.report.parts import Method, Price, Whose
from auditkit.stats.notation import number, point, sentence
from auditkit.stats.results import Difference

# The reference model stands in for the user's only if it scores this close to it: an absolute
# gap for scores, and a relative one for losses.
_CLOSE_SCORE = 0.05
_CLOSE_LOSS = 0.125
# Rescoring is a last resort if it leaves under this many test rows, and under this share of them.
_REMNANT_ROWS, _REMNANT_SHARE = 200, 0.1


@dataclass(frozen=True, eq=False)
class Pricing:
    """What came of pricing a repair.

    `inflation` may be known where `price` is withheld: a reference model that is unlike the
    user's shows that the data has a flaw, but not what the flaw gave the user.
    """

    repaired: Evaluation | None = None
    inflation: Difference | None = None
    floor: float = math.nan
    price: Price | None = None
    unpriced: str | None = None


def price(evaluation: Evaluation, repair: Repair, reported: Evaluation) -> Pricing:
    """Price a repair on the user's model or, where that cannot follow it, on the reference."""
    if repair in evaluation.repairs:
        # An earlier finding has the same repair, which would cost nothing a second time.
        earlier = evaluation.repairs[: evaluation.repairs.index(repair)]
        first = price(following(evaluation.original, earlier), repair, reported)
        return replace(first, repaired=evaluation)
    try:
        return _price_on(evaluation, repair, reported)
    except CannotScore as obstacle:
        try:
            found = _price_on(evaluation.on_reference_model(), repair, reported)
        except CannotScore:
            return Pricing(unpriced=sentence(str(obstacle)))
        if found.unpriced and isinstance(obstacle, OutOfRefits):
            return replace(found, unpriced=f"{sentence(str(obstacle))} {found.unpriced}")
        return found


def repaired(evaluation: Evaluation, repair: Repair) -> Evaluation:
    """The evaluation with one more repair, known to have a score."""
    try:
        return _scored(_unless_remnant(evaluation, evaluation.apply(repair)))
    except OutOfRefits:
        with suppress(CannotScore):
            made_do = replace(evaluation, is_frozen=True).apply(repair)
            # A later repair may still have refits kept for it.
            return _scored(replace(made_do, is_frozen=False, unrepaired=evaluation.original))
        raise


def following(evaluation: Evaluation, repairs: Iterable[Repair]) -> Evaluation:
    """The evaluation with those of the repairs that it can follow."""
    for repair in repairs:
        with suppress(CannotScore):
            evaluation = repaired(evaluation, repair)
    return evaluation


def _unless_remnant(before: Evaluation, after: Evaluation) -> Evaluation:
    """A close reference model on every test row says more than the user's on a few odd ones."""
    left = after.test_rows.size
    if after.can_refit or left >= min(_REMNANT_ROWS, _REMNANT_SHARE * before.test_rows.size):
        return after
    try:
        is_unlike = unlike(before.original.on_reference_model(), before.original)
    except CannotScore:
        return after
    if is_unlike:
        return after
    raise CannotScore(f"only {left:,} test rows are unaffected, and the model cannot be refitted")


def _scored(after: Evaluation) -> Evaluation:
    try:
        score = after.score()
    except InputError as error:
        raise CannotScore(f"the model fails on the repaired data. {error}") from error
    if math.isnan(score.value):
        raise CannotScore(f"the repaired score is undefined: {score.note}")
    return after


def method_of(before: Evaluation, after: Evaluation, reported: Evaluation) -> Method:
    if whose(after) != whose(reported):
        return "reference-model"
    if after.allowance is not before.allowance:
        return "discount"
    if after.masks != before.masks:
        return "masking"
    same_fits = (before.source, before.edits, before.refits) == (
        after.source,
        after.edits,
        after.refits,
    ) and all(
        any(split.train is earlier.train for earlier in before.splits) for split in after.splits
    )
    return "rescoring" if same_fits else "refit"


def whose(evaluation: Evaluation) -> Whose:
    return "reference" if evaluation.source.is_reference else "yours"


def unlike(stand_in: Evaluation, reported: Evaluation) -> str | None:
    """Why the reference model cannot speak for the user's, if it cannot."""
    if whose(stand_in) == whose(reported):
        return None
    ours, theirs = stand_in.original.score().value, reported.score().value
    allowed = _CLOSE_LOSS * abs(theirs) if reported.metric.is_loss else _CLOSE_SCORE
    if abs(ours - theirs) <= allowed:
        return None
    return (
        f"The reference model scores {number(ours)} where yours scores {number(theirs)}, too "
        "far apart for it to stand in for a model that cannot be refitted."
    )


def _price_on(before: Evaluation, repair: Repair, reported: Evaluation) -> Pricing:
    after = repaired(before, repair)
    method = method_of(before, after, reported)
    if after.refits and not before.refits and (after.edits or after.splits is not before.splits):
        # Compare refit with refit: the model as handed in may have learnt from other rows.
        with suppress(OutOfRefits):
            before = _scored(replace(before, refits=True))
    inflation, flawed = before.loss_from(after), before.score()
    if objection := unlike(after, reported):
        gist = f"On it, the score goes from {point(flawed)} to {point(after.score())}."
        return Pricing(after, inflation, before.floor, unpriced=f"{objection} {gist}")
    earlier = tuple(made.label for made in before.repairs)
    found = Price(method, flawed, after.score(), inflation, whose(after), repair.label, earlier)
    return Pricing(after, inflation, before.floor, found)
