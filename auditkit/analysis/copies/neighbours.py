"""Nearest neighbours, in time that is close to linear in the rows.

Many points are searched only within the leaves of a few random trees. That can miss an ordinary
neighbour, but seldom one that is unusually close.
"""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from auditkit.data.sample import Array

TREES = 3
_EXACT_UP_TO = 3000
_LEAF = 1500
_FEWEST_IN_A_LEAF = 100
_MOST_BRANCHES = 56
_ROWS_PER_BRANCH = 400
_SAMPLE_PER_BRANCH = 40
_LARGEST_SHARE = 0.9
_ROWS_AT_ONCE = 2048
_PAIRS_AT_ONCE = 2**18


def nearest(points: Array, k: int, rng: np.random.Generator) -> Array:
    """The positions of each point's `k` nearest others, nearest first."""
    size, k = len(points), min(k, len(points) - 1)
    found, squares = np.full((size, k), -1, dtype=np.int32), np.full((size, k), np.inf)
    points = lifted(points - np.median(points, axis=0))
    for leaf in chain.from_iterable(trees(points, TREES, rng)):
        inside = points[leaf]
        for of in np.array_split(np.arange(len(leaf)), len(leaf) ** 2 // _PAIRS_AT_ONCE + 1):
            new, rows = squared_distances(inside, of).T, leaf[of]
            # Those that an earlier tree gave must not be listed twice.
            at = np.searchsorted(leaf, found[rows]).clip(max=len(leaf) - 1)
            line, rank = np.nonzero(leaf[at] == found[rows])
            new[line, at[line, rank]] = np.inf
            best = np.argpartition(new, k, axis=1)[:, :k]
            both = np.hstack([squares[rows], np.take_along_axis(new, best, axis=1)])
            order = np.argsort(both, axis=1)[:, :k]
            squares[rows] = np.take_along_axis(both, order, axis=1)
            found[rows] = np.take_along_axis(np.hstack([found[rows], leaf[best]]), order, axis=1)
    return found


def lifted(points: Array) -> Array:
    """The points, followed by their squared lengths and by ones: distances are then one product."""
    lengths = np.einsum("ij,ij->i", points, points)
    return np.column_stack([points, lengths, np.ones_like(lengths)])


def trees(points: Array, most: int, rng: np.random.Generator) -> Iterator[list[Array]]:
    """Ways to part lifted points into leaves of like ones, each in order. Few are one leaf."""
    rows = np.arange(len(points))
    if len(points) <= _EXACT_UP_TO:
        yield [rows]
    else:
        yield from (list(_leaves(points, rows, rng)) for _ in range(most))


def squared_distances(points: Array, of: Array) -> Array:
    """From every lifted point, in rows, to those at these positions; infinite to themselves.

    The error is relative to the points' squared lengths, not to the result.
    """
    mirrors = -2 * points[of]
    mirrors[:, -2], mirrors[:, -1] = 1, points[of, -2]
    squares: Array = points @ mirrors.T
    squares[of, np.arange(len(of))] = np.inf
    return squares


def _leaves(points: Array, rows: Array, rng: np.random.Generator) -> Iterator[Array]:
    if len(rows) <= _LEAF:
        yield rows
        return
    for branch in _branches(points, rows, rng):
        yield from _leaves(points, branch, rng)


def _branches(points: Array, rows: Array, rng: np.random.Generator) -> list[Array]:
    """The rows by their nearest centre. Such cells part fewer close pairs than planes do."""
    n_centres = min(len(rows) // _ROWS_PER_BRANCH, _MOST_BRANCHES)
    sample = rng.choice(rows, n_centres * _SAMPLE_PER_BRANCH, replace=False)
    # One step of k-means evens the cells out.
    members = _cells(points, sample, points[sample[:n_centres]]) == np.arange(n_centres)[:, None]
    members = members[members.any(axis=1)]
    cell = _cells(points, rows, (members / members.sum(axis=1, keepdims=True)) @ points[sample])
    # A cell too small to show what an ordinary distance is joins the next.
    cuts = [0]
    for end in np.cumsum(np.bincount(cell)).tolist():
        if min(end - cuts[-1], len(rows) - end) >= _FEWEST_IN_A_LEAF:
            cuts.append(end)
    order = np.argsort(cell, kind="stable")
    if np.diff([*cuts, len(rows)]).max() > _LARGEST_SHARE * len(rows):
        # Sparse or all but equal points have no cells to speak of, so a plane halves them.
        direction = rng.normal(size=points.shape[1] - 2)
        along = np.concatenate([block[:, :-2] @ direction for block in _blocks(points, rows)])
        order, cuts = np.argsort(along), [0, len(rows) // 2]
    # Each cell is in order already, which the stable sort profits from.
    return [np.sort(branch, kind="stable") for branch in np.split(rows[order], cuts[1:])]


def _cells(points: Array, rows: Array, centres: Array) -> Array:
    """Each row's nearest centre. Distances are taken less that to the first, to keep digits."""
    arms, sums = centres[:, :-2] - centres[0, :-2], centres[:, :-2] + centres[0, :-2]
    planes = np.column_stack([-2 * arms, np.zeros(len(arms)), (arms * sums).sum(axis=1)])
    planes, numbers = planes.astype(points.dtype), np.arange(len(arms), dtype=np.uint8)[:, None]
    excesses = (planes @ block.T for block in _blocks(points, rows))
    # This is argmin, which NumPy does not vectorise along a short axis.
    are_least = ((excess == excess.min(axis=0)).view(np.uint8) for excess in excesses)
    return np.concatenate([(is_least * numbers).max(axis=0) for is_least in are_least])


def _blocks(points: Array, rows: Array) -> Iterator[Array]:
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        yield points.take(rows[start : start + _ROWS_AT_ONCE], axis=0)
