"""Columns that outdo all the others together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from auditkit.analysis.leaks.contrasts import Reading
from auditkit.analysis.leaks.kinship import has_witnesses, is_cause, is_effect
from auditkit.analysis.leaks.leak import Leak
from auditkit.analysis.leaks.screen import Screen
from auditkit.data.sample import Array

STRONG = 0.75
# What a column of that AUC reaches for a quantity, or as a mean over more than two classes.
_STRONG_IN_REGRESSION, _STRONG_OVER_CLASSES = 0.72, 0.67
MATTERS = 0.02
_LARGE = 0.05
# About 0.1 of R², which grows nearly three times as fast as a regression's strength.
_LARGE_IN_REGRESSION = 0.035
# On few rows, a cause that is correlated with the other inputs often passes for an effect.
_SURELY_ADDED = 0.025
_VERY_STRONG = 0.9
_NEARLY_SURE_IN_REGRESSION = 0.995
_LARGEST_GROUP = 8
_MOST_ASKED = 3
_WIDE = 8
_ERRORS = 3
_NEARLY_SURE = 0.97
_Z = 2.6


@dataclass(frozen=True, eq=False)
class Loss:
    """The strength of a model with some columns and without them, and its prediction without."""

    full: float
    without: float
    standard_error: float
    rest: Array

    def is_at_least(self, size: float) -> bool:
        return self.full - self.without >= max(size, _Z * self.standard_error)

    def is_surely(self, size: float) -> bool:
        return self.full - self.without - _Z * self.standard_error >= size

    def multiplies_errors(self, factor: float) -> bool:
        return 1 - self.without >= factor * (1 - self.full)


def loss_without(screen: Screen, names: Sequence[str], group: Sequence[Reading]) -> Loss:
    """What a model of the named columns loses with the group."""
    rest = screen.predict(_others(names, group))
    # A small model can miss a contrast, or blur a lone column with noise from the others.
    full = max(screen.predict(names), *(member.predicted for member in group), key=screen.strength)
    error = screen.standard_error(full, rest)
    return Loss(screen.strength(full), screen.strength(rest), error, rest)


def dominant(
    screen: Screen, names: Sequence[str], ranked: Sequence[Reading], *, is_tainted: bool
) -> list[Leak]:
    """The smallest group of the strongest columns that carries the model as a leak would.

    `is_tainted` says that other columns of the table are suspects already.
    """
    for group in _leading_groups(screen, ranked):
        loss, others = loss_without(screen, names, group), _others(names, group)
        if _echoes(screen, group, loss, others):
            reason = "behaves like an effect of the target, and rivals all other inputs together"
            return [Leak(member.column, "echo", reason) for member in group]
        if _is_remarkable(screen, group, others, is_tainted) and _towers(screen, group, loss):
            reason = "predicts the target {} about as well as the unsuspected inputs together"
            return [Leak(m.column, "dominance", reason.format(m.manner)) for m in group]
    return []


def load_bearing(screen: Screen, names: Sequence[str], ranked: Sequence[Reading]) -> list[str]:
    """The smallest group of the strongest columns on which much of the score rests."""
    for group in _leading_groups(screen, ranked):
        if len(group) <= _MOST_ASKED and _rivals(group, loss_without(screen, names, group)):
            return [member.column for member in group]
    return []


def _rivals(group: Sequence[Reading], loss: Loss, adds: float = _LARGE) -> bool:
    return group[-1].strength >= loss.without - _LARGE and loss.is_at_least(adds)


def _leading_groups(screen: Screen, ranked: Sequence[Reading]) -> Iterator[Sequence[Reading]]:
    """The strongest few columns, cut wherever the next is clearly weaker."""
    strong = _STRONG_OVER_CLASSES if screen.outcomes.shape[1] > 1 else STRONG
    least = max(_STRONG_IN_REGRESSION if screen.is_regression else strong, screen.beyond_chance)
    strengths = [*(reading.strength for reading in ranked), 0.5]
    for size in range(1, min(len(ranked), _LARGEST_GROUP) + 1):
        if strengths[size - 1] >= max(least, strengths[size] + MATTERS):
            yield ranked[:size]


def _echoes(screen: Screen, group: Sequence[Reading], loss: Loss, others: Sequence[str]) -> bool:
    is_binary = not screen.is_regression and screen.outcomes.shape[1] == 1
    if not (is_binary or loss.is_surely(_SURELY_ADDED)):
        return False
    is_rival = _rivals(group, loss, _LARGE_IN_REGRESSION if screen.is_regression else _LARGE)
    return is_rival and all(is_effect(screen, member, loss.rest, others) for member in group)


def _towers(screen: Screen, group: Sequence[Reading], loss: Loss) -> bool:
    return (
        group[0].strength >= loss.without
        and loss.is_at_least(0 if screen.is_regression else MATTERS)
        and loss.multiplies_errors(_ERRORS)
        and not is_cause(screen, group[0].predicted, loss.rest)
    )


def _is_remarkable(
    screen: Screen, group: Sequence[Reading], others: Sequence[str], is_tainted: bool
) -> bool:
    """Honest columns often beat a few others, or noise, so the feat needs real competition."""
    strongest = group[0].strength
    if screen.is_regression:
        return strongest >= _NEARLY_SURE_IN_REGRESSION
    is_contested = len(others) >= _WIDE and has_witnesses(screen, others)
    if len(group) == 1:
        return is_contested or strongest >= _NEARLY_SURE
    return is_contested and strongest >= (_VERY_STRONG if is_tainted else _NEARLY_SURE)


def _others(names: Sequence[str], group: Sequence[Reading]) -> list[str]:
    gone = {member.column for member in group}
    return [name for name in names if name not in gone]
