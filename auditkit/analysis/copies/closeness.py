"""How close two points are, against the distance of an ordinary neighbour."""

from math import isqrt

import numpy as np

from auditkit.analysis.copies.neighbours import ever_finer, squared_distances
from auditkit.data.sample import Array

NEIGHBOURS = 20
_ORDINARY = 10
_CLOSE_BETWEEN = (0.2, 0.5)
_ROWS_FOR_DIMENSION = 3000
_PAIRS_AT_ONCE = 4096
_LEAVES_AT_ONCE = 16
_ROWS_AT_ONCE = 200


def closeness(points: Array, leaves: list[Array], by_chance: float) -> float:
    """The ratio under which only the share `by_chance` of points would have a neighbour.

    In d dimensions, each of nine neighbours is within r times the tenth's distance r^d of
    the time; and twice the neighbours reach 2^(1/d) times as far.
    """
    step = isqrt(len(points) // _ROWS_FOR_DIMENSION + 1)
    some = [(leaf, np.arange(0, len(leaf), step)) for leaf in leaves[::step]]
    distances = np.vstack([_neighbour_distances(points, leaf, of) for leaf, of in some])
    nearer, further = distances[:, (distances.shape[1] - 1) // 2], distances[:, -1]
    growth = np.median(np.divide(further, nearer, out=np.ones(len(nearer)), where=nearer > 0))
    return float(np.clip((by_chance / (_ORDINARY - 1)) ** np.log2(growth), *_CLOSE_BETWEEN))


def ratios_of(points: Array, pairs: Array, forest: list[list[Array]], close: float) -> Array:
    """Each pair's distance, over the lesser of its two points' ordinary distances.

    A pair is one number: its first point times the count of points, plus its second.
    """
    parts = [slice(at, at + _PAIRS_AT_ONCE) for at in range(0, len(pairs), _PAIRS_AT_ONCE)]
    distances, ratios = np.empty(len(pairs)), np.full(len(pairs), 0.75 * close)
    for part in parts:
        first, second = np.divmod(pairs[part], len(points))
        gaps = points[first, :-2].astype(float) - points[second, :-2]
        distances[part] = np.linalg.norm(gaps, axis=1)
    ordinary = np.full(len(points), np.inf)
    # A leaf can only overstate an ordinary distance. Further trees are asked where that matters.
    for leaves in forest:
        is_asked = np.zeros(len(points), dtype=bool)
        for ends in np.divmod(pairs[is_doubtful(ratios, close)], len(points)):
            is_asked[ends] = True
        asked = [(leaf, at) for leaf in leaves if (at := is_asked[leaf].nonzero()[0]).size]
        for start in range(0, len(asked), _LEAVES_AT_ONCE):
            some = asked[start : start + _LEAVES_AT_ONCE]
            rows = np.concatenate([leaf[at] for leaf, at in some])
            near = np.vstack([_neighbour_distances(points, leaf, at) for leaf, at in some])
            ordinary[rows] = np.minimum(ordinary[rows], _ordinary_distance(near, close))
        for part in parts:
            scale = np.minimum(*(ordinary[ends] for ends in np.divmod(pairs[part], len(points))))
            ratios[part] = np.divide(
                distances[part], scale, out=np.ones(len(scale)), where=scale > 0
            )
    return ratios


def is_doubtful(ratios: Array, close: float) -> Array:
    """Which pairs are close, but not by much."""
    return (close / 2 < ratios) & (ratios < close)


def _neighbour_distances(points: Array, leaf: Array, of: Array) -> Array:
    k = min(NEIGHBOURS, len(leaf) - 1)
    # A table that is one leaf is small, and is measured in one go.
    step = len(of) if len(leaf) == len(points) else _ROWS_AT_ONCE
    for inside, finest in ever_finer(points.take(leaf, axis=0), of):
        least = np.concatenate(
            [_least(inside, of[at : at + step], k) for at in range(0, len(of), step)]
        )
        if (least[:, (k - 1) // 2] > finest).all():
            break
    return np.asarray(np.sqrt(np.maximum(least, 0)))


def _least(points: Array, of: Array, k: int) -> Array:
    lines = np.ascontiguousarray(squared_distances(points, of).T)
    lines.partition(k - 1)
    return np.sort(lines[:, :k])


def _ordinary_distance(distances: Array, close: float) -> Array:
    """The tenth neighbour's or, where a row has more copies than that, the first beyond them."""
    later = distances[:, min(_ORDINARY, distances.shape[1]) - 1 :]
    is_beyond = np.zeros(later.shape, dtype=bool)
    is_beyond[:, 1:] = later[:, :-1] < close * later[:, 1:]
    ordinary: Array = later[np.arange(len(later)), is_beyond.argmax(axis=1)]
    return ordinary
