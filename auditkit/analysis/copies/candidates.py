"""The pairs of points within a leaf that may be near copies."""

from collections.abc import Iterable

import numpy as np

from auditkit.analysis.copies.closeness import NEIGHBOURS
from auditkit.analysis.copies.neighbours import ever_finer, mirrored, squared_distances
from auditkit.data.sample import Array
from auditkit.data.sorting import distinct

# The share of a squared length by which a square in single precision may be off, and to spare.
_ROUNDING = 2e-5

# The rows of a leaf, and the rows that are sought among them.
Meeting = tuple[Array, Array]


def measured(points: Array, leaves: list[Array], start: int, close: float) -> tuple[Array, Array]:
    """The pairs that may be close for a point from `start` on, and each such point's limit.

    A limit is a squared distance. No leaf puts a point's twentieth neighbour nearer than it is,
    so the limit holds in any other leaf too.
    """
    found, limits = [], np.zeros(len(points), dtype=points.dtype)
    for leaf in leaves:
        sought = leaf[leaf.searchsorted(start) :]
        if sought.size:
            hits, limits[sought] = _measured(points.take(leaf, axis=0), len(sought), close)
            found.append(_pairs(hits, leaf, sought, len(points)))
    return distinct(*found), limits.clip(min=0)


def screened(points: Array, meetings: Iterable[Meeting], limits: Array, close: float) -> Array:
    """The pairs that may be close, of points whose `limits` were `measured` in another leaf."""
    found = [np.empty(0, dtype=np.int64)]
    for leaf, sought in meetings:
        mirrors = mirrored(points.take(sought, axis=0))
        mirrors[:, -1] -= limits.take(sought) + _ROUNDING * mirrors[:, -1]
        hits = (points.take(leaf, axis=0) @ mirrors.T < 0).ravel().nonzero()[0]
        if len(hits) > NEIGHBOURS * len(sought):
            # The limits are too wide for this leaf, or single precision is too coarse.
            last = distinct(sought)
            rows = np.append(np.setdiff1d(leaf, last, assume_unique=True), last)
            hits, _ = _measured(points.take(rows, axis=0), len(last), close)
            found.append(_pairs(hits, rows, last, len(points)))
        elif hits.size:
            found.append(_pairs(hits, leaf, sought, len(points)))
    return distinct(*found)


def _measured(inside: Array, n_sought: int, close: float) -> tuple[Array, Array]:
    """Where the distances to the last points are within their limits, flattened; and the limits."""
    size, k = len(inside), min(NEIGHBOURS, len(inside))
    sought = np.arange(size - n_sought, size)
    for points, finest in ever_finer(inside, sought):
        squares = squared_distances(points, sought)
        # Of the nearest in each of k hands, the furthest is no nearer than the kth neighbour.
        hands = squares[: size // k * k].reshape(-1, k, n_sought).min(axis=0)
        bounds = hands.max(axis=0)
        if (bounds > finest).all():
            break
    limits = close**2 * bounds
    return (squares < limits).ravel().nonzero()[0], limits


def _pairs(hits: Array, leaf: Array, sought: Array, size: int) -> Array:
    """Each pair of different rows as one number: the first times `size`, plus the second."""
    other, at = np.divmod(hits, len(sought))
    one, two = leaf.take(other), sought.take(at)
    pairs: Array = (np.minimum(one, two) * size + np.maximum(one, two))[one != two]
    return pairs
