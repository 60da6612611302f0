"""Whether a few columns outdo all the others, and whether they look like effects of the target.

A column that merely echoes the target is related to the other columns only through it: the two
are correlated, but not once the target is known. An independent cause shows the reverse, since
among rows with one outcome a high value of one cause makes up for a low value of the others.
A second measurement of the same thing stays correlated either way.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.stats import norm, rankdata

from auditkit.analysis.leaks.contrasts import Reading
from auditkit.analysis.leaks.screen import Screen
from auditkit.data.sample import Array

STRONG = 0.75
_STRONG_IN_REGRESSION = 0.9
_LARGEST_GROUP = 8
_STEP = 0.02
_MARGIN = 0.05
_Z = 2.6
_UNRELATED = 0.15

Kinship = Literal["effect", "cause", "unclear"]


@dataclass(frozen=True, eq=False)
class Loss:
    """The strength of a model with some columns and without them."""

    full: float
    without: float
    standard_error: float
    remaining: Array

    def is_at_least(self, size: float) -> bool:
        return self.full - self.without >= max(size, _Z * self.standard_error)

    @property
    def doubles_errors(self) -> bool:
        return 1 - self.without >= 2 * (1 - self.full)


def loss_without(screen: Screen, names: Sequence[str], group: Sequence[Reading]) -> Loss:
    """What a model of the named columns loses with the group."""
    gone = {reading.column for reading in group}
    remaining = screen.predict(name for name in names if name not in gone)
    # A small model can miss a contrast, or blur a lone column with noise from the others.
    full = max(screen.predict(names), *(r.predicted for r in group), key=screen.strength)
    error = screen.standard_error(full, remaining)
    return Loss(screen.strength(full), screen.strength(remaining), error, remaining)


def dominant_groups(
    screen: Screen, names: Sequence[str], ranked: Sequence[Reading]
) -> Iterator[tuple[Sequence[Reading], Loss]]:
    """The strongest columns, wherever each of them about matches all the rest together."""
    least = max(_STRONG_IN_REGRESSION if screen.is_regression else STRONG, screen.beyond_chance)
    strengths = [*(reading.strength for reading in ranked), 0.5]
    for size in range(1, min(len(ranked), _LARGEST_GROUP) + 1):
        weakest = strengths[size - 1]
        if weakest >= max(least, strengths[size] + _STEP):
            loss = loss_without(screen, names, ranked[:size])
            if weakest >= loss.without - _MARGIN and loss.is_at_least(_MARGIN):
                yield ranked[:size], loss


def kinship(screen: Screen, own: Array, others: Array) -> Kinship:
    """How a column's prediction of the target is related to the other columns' prediction."""
    pairs = [(_normal(a), _normal(b)) for a, b in zip(own.T, others.T, strict=True)]
    overall = np.mean([_correlation(a, b) for a, b in pairs])
    within = np.mean([_correlation(*map(screen.given_target, pair)) for pair in pairs])
    error = 1 / np.sqrt(screen.clusters.max() + 1)
    if abs(within) + error <= _UNRELATED and overall >= max(2 * error, 2 * abs(within)):
        return "effect"
    return "cause" if within <= -max(2 * error, 2 * abs(overall)) else "unclear"


def _normal(values: Array) -> Array:
    scores: Array = norm.ppf(rankdata(values) / (len(values) + 1))
    return scores - scores.mean() if np.ptp(values) else np.zeros(len(values))


def _correlation(first: Array, second: Array) -> float:
    return float(first @ second / max(np.sqrt((first @ first) * (second @ second)), 1e-9))
