"""Random k-means trees, which part lifted points into leaves of like ones."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import DTypeLike
from scipy.spatial.distance import pdist

from auditkit.data.sample import Array

TREES = 3
_EXACT_UP_TO = 3000
_LEAF = 1500
_FEWEST_IN_A_LEAF = 100
_MOST_BRANCHES = 56
_ROWS_PER_BRANCH = 400
_SAMPLE_PER_BRANCH = 40
_LARGEST_SHARE = 0.9
_FINEST_WALL = 1e-3
_ROWS_AT_ONCE = 2048


@dataclass(frozen=True, eq=False)
class Fork:
    """A point's cell is the column of `planes` with which its product is least.

    `branch_of` has the branch of each cell. A branch is another fork, or a leaf: rows, in order.
    """

    planes: Array
    branch_of: Array
    branches: list["Tree"]


Tree = Fork | Array


def leaves_of(tree: Tree) -> list[Array]:
    if isinstance(tree, Fork):
        return [leaf for branch in tree.branches for leaf in leaves_of(branch)]
    return [tree]


def trees(points: Array, most: int, rng: np.random.Generator) -> Iterator[Tree]:
    """Up to `most` trees, each grown when it is asked for. Few points are one leaf, once."""
    rows = np.arange(len(points))
    if len(points) <= _EXACT_UP_TO:
        yield rows
    else:
        yield from (_grown(points, rows, rng) for _ in range(most))


def products(points: Array, rows: Array, planes: Array) -> Iterator[Array]:
    """Those of these points with the planes, in blocks that fit the cache."""
    for start in range(0, len(rows), _ROWS_AT_ONCE):
        yield points.take(rows[start : start + _ROWS_AT_ONCE], axis=0) @ planes


def _grown(points: Array, rows: Array, rng: np.random.Generator) -> Tree:
    if len(rows) <= _LEAF:
        return rows
    planes, branch_of, parts = _by_centres(points, rows, rng)
    if max(map(len, parts)) > _LARGEST_SHARE * len(rows):
        # Sparse or all but equal points have no cells to speak of.
        planes, branch_of, parts = _halved(points, rows, rng)
    return Fork(planes, branch_of, [_grown(points, part, rng) for part in parts])


def _by_centres(
    points: Array, rows: Array, rng: np.random.Generator
) -> tuple[Array, Array, list[Array]]:
    """The rows by their nearest centre. Such cells part fewer close pairs than planes do."""
    n_centres = min(len(rows) // _ROWS_PER_BRANCH, _MOST_BRANCHES)
    sample = rng.choice(rows, n_centres * _SAMPLE_PER_BRANCH, replace=False)
    # One step of k-means evens the cells out.
    planes = _planes(points[sample[:n_centres]], points.dtype)
    members = _cells(points, sample, planes) == np.arange(n_centres)[:, None]
    members = members[members.any(axis=1)]
    centres = (members / members.sum(axis=1, keepdims=True)) @ points[sample]
    planes = _planes(centres, points.dtype)
    cell = _cells(points, rows, planes)
    # A cell too small to show what an ordinary distance is joins the next.
    cuts, branch_of = [0], np.empty(len(centres), dtype=np.uint8)
    for at, end in enumerate(np.cumsum(np.bincount(cell, minlength=len(centres))).tolist()):
        branch_of[at] = len(cuts) - 1
        if min(end - cuts[-1], len(rows) - end) >= _FEWEST_IN_A_LEAF:
            cuts.append(end)
    rows = rows.take(np.argsort(branch_of.take(cell), kind="stable"))
    return planes, branch_of, [rows[start:end] for start, end in pairwise([*cuts, len(rows)])]


def _halved(
    points: Array, rows: Array, rng: np.random.Generator
) -> tuple[Array, Array, list[Array]]:
    """The rows on either side of a random plane."""
    plane = np.append(rng.normal(size=points.shape[1] - 2), [0, 0])
    along = np.concatenate([*products(points, rows, plane)])
    order, middle = np.argsort(along), len(rows) // 2
    plane[-1] = -along[order[middle]]
    halves = [np.sort(half) for half in np.split(rows[order], [middle])]
    return np.column_stack([plane, -plane]), np.arange(2, dtype=np.uint8), halves


def _planes(centres: Array, dtype: DTypeLike) -> Array:
    """They give the squared distance to each centre, less the point's own squared length."""
    places = centres[:, :-2].astype(float)
    lengths = (places**2).sum(axis=1)
    planes = np.vstack([-2 * places.T, np.zeros(len(places)), lengths])
    # Between centres this close, rounding would choose, and so part a row from its copy.
    is_fine = pdist(places, "sqeuclidean").min(initial=np.inf) < _FINEST_WALL * lengths.max()
    return planes if is_fine else planes.astype(dtype)


def _cells(points: Array, rows: Array, planes: Array) -> Array:
    return np.concatenate([block.argmin(axis=1) for block in products(points, rows, planes)])
