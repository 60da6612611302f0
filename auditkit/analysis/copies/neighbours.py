"""Nearest neighbours, in time that is close to linear in the rows.

Many points are searched only within the leaves of a few random trees. That can miss an ordinary
neighbour, but seldom one that is unusually close.
"""

from collections.abc import Iterator

import numpy as np

from auditkit.data.sample import Array

TREES = 3
_EXACT_UP_TO = 3000
_LEAF = 1200
_FEWEST_IN_A_LEAF = 100
_MOST_BRANCHES = 48
_ROWS_PER_BRANCH = 500
_SAMPLE_PER_BRANCH = 20
_ROWS_AT_ONCE = 2048


def nearest(points: Array, k: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """The positions of each point's `k` nearest others, and their distances, nearest first."""
    size, k = len(points), min(k, len(points) - 1)
    found, squares = np.full((size, k), -1), np.full((size, k), np.inf)
    for leaves in trees(points, TREES, rng):
        for leaf in leaves:
            new = squared_distances(points[leaf], np.arange(len(leaf)))
            # Those that an earlier tree gave must not be listed twice.
            at = np.searchsorted(leaf, found[leaf]).clip(max=len(leaf) - 1)
            row, rank = np.nonzero(leaf[at] == found[leaf])
            new[row, at[row, rank]] = np.inf
            best = np.argpartition(new, k, axis=1)[:, :k]
            both = np.hstack([squares[leaf], np.take_along_axis(new, best, axis=1)])
            order = np.argsort(both, axis=1)[:, :k]
            squares[leaf] = np.take_along_axis(both, order, axis=1)
            found[leaf] = np.take_along_axis(np.hstack([found[leaf], leaf[best]]), order, axis=1)
    return found, np.sqrt(squares.clip(0))


def trees(points: Array, most: int, rng: np.random.Generator) -> Iterator[list[Array]]:
    """Ways to part the points into leaves of like ones, each in order. Few points are one leaf."""
    rows = np.arange(len(points))
    if len(points) <= _EXACT_UP_TO:
        yield [rows]
    else:
        yield from (list(_leaves(points, rows, rng)) for _ in range(most))


def squared_distances(points: Array, of: Array) -> Array:
    """From every point, in rows, to those at these positions, and infinite to themselves.

    They come from one product of matrices, so the error is relative to the spread of the points.
    """
    left = np.ones((len(points), points.shape[1] + 2), dtype=points.dtype)
    centred = np.subtract(points, np.sort(points[:3], axis=0)[1], out=left[:, :-2])
    left[:, -2] = np.einsum("ij,ij->i", centred, centred)
    right = -2 * left[of]
    right[:, -2], right[:, -1] = 1, left[of, -2]
    squares: Array = left @ right.T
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
    sample = points[rng.choice(rows, n_centres * _SAMPLE_PER_BRANCH, replace=False)]
    # One step of k-means evens the cells out.
    members = _closest(sample, sample[:n_centres]) == np.arange(n_centres)[:, None]
    centres = (members @ sample / members.sum(axis=1, keepdims=True).clip(1)).astype(points.dtype)
    parts = np.array_split(rows, len(rows) // _ROWS_AT_ONCE + 1)
    cell = np.concatenate([_closest(points.take(part, axis=0), centres) for part in parts])
    ends = np.cumsum(np.bincount(cell))
    # A cell too small to show what an ordinary distance is joins the next.
    cuts = [0]
    for end in ends[ends <= len(rows) - _FEWEST_IN_A_LEAF].tolist():
        cuts += [end] * (end - cuts[-1] >= _FEWEST_IN_A_LEAF)
    if np.diff([*cuts, len(rows)]).max() > 0.9 * len(rows):
        # Sparse or all but equal points have no cells to speak of.
        direction = rng.normal(size=points.shape[1])
        along = np.concatenate([points[part] @ direction for part in parts])
        order, cuts = np.argsort(along), [0, len(rows) // 2]
    else:
        order = np.argsort(cell, kind="stable")
    return [np.sort(branch) for branch in np.split(rows[order], cuts[1:])]


def _closest(points: Array, centres: Array) -> Array:
    arms = centres - centres[0]
    nearness = arms @ points.T
    nearness -= np.einsum("ij,ij->i", arms, centres + centres[0])[:, None] / 2
    # This is argmax, which NumPy does not vectorise along a short axis.
    is_best = nearness == nearness.max(axis=0)
    numbers = np.arange(len(centres), dtype=np.uint8)[:, None]
    return np.asarray((is_best.view(np.uint8) * numbers).max(axis=0))
