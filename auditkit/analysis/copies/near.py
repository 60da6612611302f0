"""Rows of a table that are far closer to each other than to the rest."""

from collections.abc import Iterator
from itertools import islice
from math import isqrt

import numpy as np
import pandas as pd

from auditkit.analysis.copies.embedding import embedded
from auditkit.analysis.copies.neighbours import TREES, lifted, squared_distances, trees
from auditkit.data.sample import Array
from auditkit.evaluation.splits import link, merge_groups

_CLOSE_BETWEEN = (0.2, 0.5)
_NEIGHBOURS = 20
_ORDINARY = 10
_MOST_TREES = 8
_NEW_WORTH_A_TREE = 0.03
_ROWS_FOR_DIMENSION = 3000
# Below this share of a squared length, single precision has too few digits left.
_FINEST_SQUARE = 1e-3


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
    by its first. Pairs that lie wholly before the row `since` are not sought.
    """
    distinct = np.unique(groups, return_index=True)[1]
    start = int(np.searchsorted(distinct, since))
    if len(distinct) < 3 or start == len(distinct):
        return distinct[:0], distinct[:0], np.empty(0)
    first, second, ratio = _search(embedded(frame, distinct, rng), start, by_chance, rng)
    return distinct[first], distinct[second], 1 - ratio


def with_near_copies(groups: Array, first: Array, second: Array) -> Array:
    """The groups, joined wherever a pair of rows links two of them."""
    return merge_groups(groups, link(len(groups), first, second))


def _search(
    points: Array, start: int, by_chance: float, rng: np.random.Generator
) -> tuple[Array, Array, Array]:
    """The close pairs whose second point is `start` or later, and the ratio of each."""
    grown = trees(points, _MOST_TREES, rng)
    forest = batch = list(islice(grown, TREES))
    close = _closeness(points, forest[0], by_chance)
    pairs, ratios = np.empty(0, dtype=np.int64), np.empty(0)
    while batch:
        met = [_candidates(points, leaves, start, close) for leaves in batch]
        new = np.setdiff1d(np.concatenate(met), pairs)
        ratio = _ratios(points, *np.divmod(new, len(points)), forest, close)
        new, ratio = new[ratio < close], ratio[ratio < close]
        pairs, ratios = np.append(pairs, new), np.append(ratios, ratio)
        # The more that copies were changed, the more often a tree parts them.
        gain = np.setdiff1d(new, np.concatenate([new[:0], *met[:-1]])).size
        is_worth_more = gain > _NEW_WORTH_A_TREE * len(pairs) + by_chance * (len(points) - start)
        batch = list(islice(grown, int(is_worth_more)))
    return *np.divmod(pairs, len(points)), ratios


def _candidates(points: Array, leaves: list[Array], start: int, close: float) -> Array:
    """The pairs within a leaf that may be close, each as one number."""
    found = [np.empty(0, dtype=np.int64)]
    for leaf in leaves:
        sought = np.arange(leaf.searchsorted(start), len(leaf))
        if not sought.size:
            continue
        k = min(_NEIGHBOURS, len(leaf))
        for squares, finest in _ever_finer(points, leaf, sought):
            # Of the nearest in each of k hands, the furthest is no nearer than the kth neighbour.
            hands = squares[: len(leaf) // k * k].reshape(-1, k, len(sought)).min(axis=0)
            bounds = hands.max(axis=0)
            if (bounds > finest).all():
                break
        limits = close**2 * bounds
        suspects = np.flatnonzero(np.minimum(hands, squares[-k:]).min(axis=0) < limits)
        is_within = squares.take(suspects, axis=1) < limits[suspects]
        other, at = np.divmod(np.flatnonzero(is_within), len(suspects))
        ends = leaf[other], leaf[sought[suspects[at]]]
        found.append(np.minimum(*ends) * len(points) + np.maximum(*ends))
    return np.unique(np.concatenate(found))


def _ratios(
    points: Array, first: Array, second: Array, forest: list[list[Array]], close: float
) -> Array:
    """Each pair's distance, over the lesser of its two points' ordinary distances."""
    parts = np.array_split(np.arange(len(first)), len(first) // 10_000 + 1)
    gaps = (points[first[part], :-2].astype(float) - points[second[part], :-2] for part in parts)
    distances = np.concatenate([np.linalg.norm(gap, axis=1) for gap in gaps])
    ordinary, ratios = np.full(len(points), np.inf), np.full(len(first), 0.75 * close)
    # A leaf can only overstate an ordinary distance. Further trees are asked where that matters.
    for leaves in forest:
        is_doubtful = (close / 2 < ratios) & (ratios < close)
        is_asked = np.zeros(len(points), dtype=bool)
        is_asked[first[is_doubtful]] = is_asked[second[is_doubtful]] = True
        asked = [(leaf, at) for leaf in leaves if (at := is_asked[leaf].nonzero()[0]).size]
        for leaf, at in asked:
            found = _ordinary_distance(_neighbour_distances(points, leaf, at), close)
            ordinary[leaf[at]] = np.minimum(ordinary[leaf[at]], found)
        scale = np.minimum(ordinary[first], ordinary[second])
        ratios = np.divide(distances, scale, out=np.ones(len(scale)), where=scale > 0)
    return ratios


def _neighbour_distances(points: Array, leaf: Array, of: Array) -> Array:
    k = min(_NEIGHBOURS, len(leaf) - 1)
    for squares, finest in _ever_finer(points, leaf, of):
        lines = np.ascontiguousarray(squares.T)
        lines.partition(k - 1)
        least = np.sort(lines[:, :k])
        if (least[:, (k - 1) // 2] > finest).all():
            break
    return np.asarray(np.sqrt(np.maximum(least, 0)))


def _ever_finer(points: Array, leaf: Array, of: Array) -> Iterator[tuple[Array, Array]]:
    """Squared distances in single and then double precision, and the least that can be trusted."""
    inside = points.take(leaf, axis=0)
    yield squared_distances(inside, of), _FINEST_SQUARE * inside[of, -2]
    centred = inside[:, :-2] - np.sort(inside[:3, :-2], axis=0)[1].astype(float)
    yield squared_distances(lifted(centred), of), np.zeros(len(of))


def _closeness(points: Array, leaves: list[Array], by_chance: float) -> float:
    """In d dimensions, each of nine neighbours is within r times the tenth's distance r^d of
    the time; and twice the neighbours reach 2^(1/d) times as far.
    """
    step = isqrt(len(points) // _ROWS_FOR_DIMENSION + 1)
    some = [(leaf, np.arange(0, len(leaf), step)) for leaf in leaves[::step]]
    distances = np.vstack([_neighbour_distances(points, leaf, of) for leaf, of in some])
    nearer, further = distances[:, (distances.shape[1] - 1) // 2], distances[:, -1]
    growth = np.median(np.divide(further, nearer, out=np.ones(len(nearer)), where=nearer > 0))
    return float(np.clip((by_chance / (_ORDINARY - 1)) ** np.log2(growth), *_CLOSE_BETWEEN))


def _ordinary_distance(distances: Array, close: float) -> Array:
    """The tenth neighbour's or, where a row has more copies than that, the first beyond them."""
    later = distances[:, min(_ORDINARY, distances.shape[1]) - 1 :]
    is_beyond = np.zeros(later.shape, dtype=bool)
    is_beyond[:, 1:] = later[:, :-1] < close * later[:, 1:]
    ordinary: Array = later[np.arange(len(later)), is_beyond.argmax(axis=1)]
    return ordinary
