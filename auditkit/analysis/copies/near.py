"""Rows of a table that are far closer to each other than to the rest."""

from collections.abc import Iterator
from itertools import islice

import numpy as np
import pandas as pd

from auditkit.analysis.copies.candidates import Meeting, measured, screened
from auditkit.analysis.copies.closeness import closeness, is_doubtful, ratios_of
from auditkit.analysis.copies.detours import visits
from auditkit.analysis.copies.embedding import embedded
from auditkit.analysis.copies.trees import TREES, Tree, leaves_of, trees
from auditkit.data.sample import Array
from auditkit.data.sorting import distinct
from auditkit.evaluation.splits import link, merge_groups

_MOST_TREES = 8
_NEW_WORTH_A_TREE = 0.02
_DETOURS_FROM = 100_000
_VISITS_PER_ROW = 3
_GUESTS_AT_ONCE = 1000
_GLANCE = 150
# Where a tree parts up to this share of the pairs, detours miss no more than two further trees.
_MOST_PARTED = 0.18


def close_pairs(
    frame: pd.DataFrame,
    groups: Array,
    rng: np.random.Generator,
    *,
    by_chance: float = 0.01,
    since: int = 0,
) -> tuple[Array, Array, Array]:
    """First rows, second rows and similarities of the near copies among the distinct rows.

    Similarity is one minus the ratio of a pair's distance to that of an ordinary neighbour.
    Near copies have a ratio under 0.2, or up to 0.5 where the data has so many dimensions that
    only the share `by_chance` of rows would. Each of the `groups` of equal rows is represented
    by its first. Given the row `since`, pairs on one side of it need not be found.
    """
    rows = np.unique(groups, return_index=True)[1]
    start = int(np.searchsorted(rows, since))
    if len(rows) < 3 or start == len(rows):
        return rows[:0], rows[:0], np.empty(0)
    pairs, ratios = _search(embedded(frame, rows, rng), start, by_chance, rng)
    return rows[pairs // len(rows)], rows[pairs % len(rows)], 1 - ratios


def with_near_copies(groups: Array, first: Array, second: Array) -> Array:
    """The groups, joined wherever a pair of rows links two of them."""
    return merge_groups(groups, link(len(groups), first, second))


def _search(
    points: Array, start: int, by_chance: float, rng: np.random.Generator
) -> tuple[Array, Array]:
    """The close pairs whose second point is `start` or later, and the ratio of each."""
    grown = trees(points, _MOST_TREES, rng)
    tree = next(grown)
    forest = [leaves_of(tree)]
    close = closeness(points, forest[0], by_chance)
    met, limits = measured(points, forest[0], start, close)
    chance = by_chance * (len(points) - start)
    # Where few of many rows are sought, sending them to more leaves costs less than more trees.
    # It finds slightly changed copies as surely, but not much changed ones.
    is_worth_detours = len(points) >= _DETOURS_FROM and 2 * start >= len(points)
    if is_worth_detours and _look_tight(points, met, forest, close):
        at_home, meetings = met, _next_door(tree, points, start, limits)
        met = distinct(met, screened(points, meetings, limits, close))
        pairs, ratios = _close(points, met[met < start * len(points)], forest, close)
        parted = len(_without(pairs, at_home))
        if is_doubtful(ratios, close).sum() <= chance and parted <= _MOST_PARTED * len(pairs):
            return pairs, ratios
    forest += map(leaves_of, islice(grown, TREES - 1))
    batch, earlier, pairs, ratios = forest[1:], met[:0], met[:0], np.empty(0)
    while True:
        for leaves in batch:
            earlier = met
            met = distinct(met, screened(points, _at_home(leaves, start), limits, close))
        new, ratio = _close(points, _without(met, pairs), forest, close)
        pairs, ratios, met = np.append(pairs, new), np.append(ratios, ratio), met[:0]
        # The more that copies were changed, the more often a tree parts them.
        gain = len(_without(new, earlier))
        is_worth_more = gain > _NEW_WORTH_A_TREE * len(pairs) + chance
        if not (batch := [*map(leaves_of, islice(grown, int(is_worth_more)))]):
            return pairs, ratios


def _look_tight(points: Array, pairs: Array, forest: list[list[Array]], close: float) -> bool:
    """Whether none of a few pairs is in doubt. Detours would be wasted otherwise."""
    few = pairs[:: len(pairs) // _GLANCE + 1]
    return not is_doubtful(ratios_of(points, few, forest, close), close).any()


def _at_home(leaves: list[Array], start: int) -> Iterator[Meeting]:
    """Each leaf, with its own rows from `start` on."""
    return ((leaf, leaf[leaf.searchsorted(start) :]) for leaf in leaves if leaf[-1] >= start)


def _next_door(tree: Tree, points: Array, start: int, limits: Array) -> Iterator[Meeting]:
    """Each leaf's rows before `start`, with the later rows that only just missed it."""
    sought = np.arange(start, len(points))
    most = max(_VISITS_PER_ROW * len(sought), len(points) // 2)
    for leaf, guests in visits(tree, points, sought, np.sqrt(limits), most):
        for at in range(0, len(guests), _GUESTS_AT_ONCE):
            yield leaf[: leaf.searchsorted(start)], guests[at : at + _GUESTS_AT_ONCE]


def _close(
    points: Array, pairs: Array, forest: list[list[Array]], close: float
) -> tuple[Array, Array]:
    ratios = ratios_of(points, pairs, forest, close)
    return pairs[ratios < close], ratios[ratios < close]


def _without(pairs: Array, others: Array) -> Array:
    """Like `np.setdiff1d`, which needs several times the memory."""
    ordered = np.sort(np.append(others, np.iinfo(others.dtype).max))
    kept: Array = pairs[ordered[ordered.searchsorted(pairs)] != pairs]
    return kept
