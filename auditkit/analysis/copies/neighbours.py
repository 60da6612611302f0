"""Nearest neighbours, in time that is close to linear in the rows."""

from collections.abc import Iterator

import numpy as np

from auditkit.data.sample import Array

_EXACT_UP_TO = 3000
_LEAF = 512
_TREES = 3


def nearest(points: Array, k: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """The positions of each point's `k` nearest others, and their distances, nearest first.

    Many points are searched only within the leaves of a few random trees. That can miss an
    ordinary neighbour, but hardly ever one that is unusually close.
    """
    size = len(points)
    k = min(k, size - 1)
    if size <= _EXACT_UP_TO:
        return _within(points, k)
    found: Array = np.empty((size, _TREES, k), dtype=np.int64)
    distances: Array = np.empty((size, _TREES, k))
    for tree in range(_TREES):
        for leaf in _leaves(points, np.arange(size), rng):
            positions, distances[leaf, tree] = _within(points[leaf], k)
            found[leaf, tree] = leaf[positions]
    found, distances = found.reshape(size, -1), distances.reshape(size, -1)
    found, distances = _ordered(found, distances, by=found)
    distances[:, 1:][found[:, 1:] == found[:, :-1]] = np.inf
    found, distances = _ordered(found, distances, by=distances)
    return found[:, :k], distances[:, :k]


def _leaves(points: Array, rows: Array, rng: np.random.Generator) -> Iterator[Array]:
    if len(rows) <= _LEAF:
        yield rows
        return
    first, second = points[rng.choice(rows, 2, replace=False)]
    along = points[rows] @ (first - second)
    for half in np.array_split(rows[np.argpartition(along, len(rows) // 2)], 2):
        yield from _leaves(points, half, rng)


def _within(points: Array, k: int) -> tuple[Array, Array]:
    centred = points - np.median(points, axis=0)
    lengths = np.einsum("ij,ij->i", centred, centred)
    found, distances = [], []
    for rows in np.array_split(np.arange(len(points)), -(-len(points) // _LEAF)):
        squares = lengths - 2 * centred[rows] @ centred.T
        squares[np.arange(len(rows)), rows] = np.inf
        found.append(np.argpartition(squares, k, axis=1)[:, :k])
        distances.append(np.take_along_axis(squares, found[-1], axis=1) + lengths[rows, None])
    apart = np.sqrt(np.maximum(np.concatenate(distances), 0))
    return _ordered(np.concatenate(found), apart, by=apart)


def _ordered(found: Array, distances: Array, *, by: Array) -> tuple[Array, Array]:
    order = np.argsort(by, axis=1, kind="stable")
    return np.take_along_axis(found, order, axis=1), np.take_along_axis(distances, order, axis=1)
