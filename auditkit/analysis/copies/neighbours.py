"""Nearest neighbours, in time that is close to linear in the rows.

Many points are searched only within the leaves of a few random trees. That can miss an ordinary
neighbour, but seldom one that is unusually close.
"""

from collections.abc import Iterator
from itertools import chain

import numpy as np

from auditkit.analysis.copies.trees import TREES, leaves_of, trees
from auditkit.data.sample import Array

_PAIRS_AT_ONCE = 2**18
# Below this share of a squared length, single precision has too few digits left.
_FINEST_SQUARE = 1e-3


def nearest(points: Array, k: int, rng: np.random.Generator) -> Array:
    """The positions of each point's `k` nearest others, nearest first."""
    size, k = len(points), min(k, len(points) - 1)
    found, squares = np.full((size, k), -1, dtype=np.int32), np.full((size, k), np.inf)
    points = lifted(points - np.median(points, axis=0))
    for leaf in chain.from_iterable(map(leaves_of, trees(points, TREES, rng))):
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


def squared_distances(points: Array, of: Array) -> Array:
    """From every lifted point, in rows, to those at these positions; infinite to themselves.

    The error is relative to the points' squared lengths, not to the result.
    """
    squares: Array = points @ mirrored(points.take(of, axis=0)).T
    squares[of, np.arange(len(of))] = np.inf
    return squares


def mirrored(points: Array) -> Array:
    """What lifted points are multiplied by to give their squared distances to these."""
    mirrors = -2 * points
    mirrors[:, -2], mirrors[:, -1] = 1, points[:, -2]
    return mirrors


def ever_finer(points: Array, of: Array) -> Iterator[tuple[Array, Array]]:
    """Lifted points in single and then double precision, and the least squared distances to
    those at these positions that can be trusted.
    """
    yield points, _FINEST_SQUARE * points[of, -2]
    centred = points[:, :-2] - np.sort(points[:3, :-2], axis=0)[1].astype(float)
    yield lifted(centred), np.zeros(len(of))
