"""The leaves of a tree that a point only just missed."""

from collections.abc import Iterator
from itertools import pairwise
from math import isqrt

import numpy as np
from scipy.spatial.distance import cdist

from auditkit.analysis.copies.trees import Fork, Tree, products
from auditkit.data.sample import Array

_CELLS_TRIED = 4
# No wall is free to pass, or points that lie on many would go everywhere.
_TOLL = 1e-9
_TINY = 1e-20


def visits(
    tree: Tree, points: Array, rows: Array, scales: Array, most: int
) -> Iterator[tuple[Array, Array]]:
    """Leaves, each with those of the `rows` that come to it by a short detour.

    A detour is the sum of a point's distances to the walls that it passes, over its entry in
    `scales`. The shortest are taken: `most` in all, counting the way to each row's own leaf,
    which is left out.
    """
    level, room = [(tree, rows, np.zeros(len(rows), dtype=np.float32))], isqrt(most * len(rows))
    while any(isinstance(node, Fork) for node, _, _ in level):
        offers = [_offers(*visit, points, scales) for visit in level]
        lengths = np.concatenate([detours.ravel() for _, detours in offers])
        longest = np.partition(lengths, room)[room] if room < len(lengths) else np.inf
        arrived, level, room = level, [], most
        for (node, rows, _), (ways, detours) in zip(arrived, offers, strict=True):
            taken = np.flatnonzero(detours < longest)
            taken = taken[np.argsort(ways.take(taken), kind="stable")]
            rows, detours = rows.take(taken % len(rows)), detours.take(taken)
            branches = node.branches if isinstance(node, Fork) else [node]
            cuts = ways.take(taken).searchsorted(np.arange(len(branches) + 1)).tolist()
            level += [
                (branch, rows[start:end], detours[start:end])
                for branch, (start, end) in zip(branches, pairwise(cuts), strict=True)
                if start < end
            ]
    for leaf, rows, detours in level:
        if not isinstance(leaf, Fork) and (guests := rows[detours > 0]).size:
            yield leaf, guests


def _offers(
    node: Tree, rows: Array, detours: Array, points: Array, scales: Array
) -> tuple[Array, Array]:
    """In a column for each row, the branches of its nearest cells and its whole detour to each."""
    if not isinstance(node, Fork):
        return np.zeros(len(rows), dtype=np.uint8), detours
    least = map(_least, products(points, rows, node.planes))
    cells, heights = map(np.hstack, zip(*least, strict=True))
    normals = node.planes[:-2].T
    slopes = cdist(normals, normals).astype(np.float32).take(cells[0] * len(normals) + cells)
    walls = (heights - heights[0]) / (slopes * scales.take(rows) + _TINY)
    walls[1:] += _TOLL
    return node.branch_of.take(cells), detours + walls


def _least(block: Array) -> tuple[Array, Array]:
    """The columns and values of each row's least few, least first. This overwrites them."""
    flat, starts = block.ravel(), np.arange(0, block.size, block.shape[1])
    cells = np.empty((min(_CELLS_TRIED, block.shape[1]), len(block)), dtype=np.intp)
    heights = np.empty(cells.shape, dtype=block.dtype)
    for rank in range(len(cells)):
        at = starts + block.argmin(axis=1, out=cells[rank])
        heights[rank], flat[at] = flat[at], np.inf
    return cells, heights
