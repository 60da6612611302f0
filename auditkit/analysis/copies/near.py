"""Rows of a table that are far closer to each other than to the rest."""

import numpy as np
import pandas as pd

from auditkit.analysis.copies.exact import equal_rows
from auditkit.analysis.copies.neighbours import nearest
from auditkit.data.columns import codes, is_numeric, numbers
from auditkit.data.sample import Array
from auditkit.evaluation.splits import link, merge_groups

_CLOSE_BETWEEN = (0.2, 0.5)
_NEIGHBOURS = 20
_ORDINARY = 10
_MOST_LEVELS = 16
_MOST_DIMENSIONS = 128


def close_pairs(
    frame: pd.DataFrame, rng: np.random.Generator, *, by_chance: float = 0.01
) -> tuple[Array, Array, Array]:
    """First rows, second rows and similarities of the near copies among the distinct rows.

    Similarity is one minus the ratio of a pair's distance to that of an ordinary neighbour.
    Near copies have a ratio under 0.2, or up to 0.5 where the data has so many dimensions that
    only the share `by_chance` of rows would. Exact copies are represented by their first row.
    """
    distinct = np.unique(equal_rows(frame), return_index=True)[1]
    if len(distinct) < 3:
        return distinct[:0], distinct[:0], np.empty(0)
    found, distances = nearest(_embedded(frame.take(distinct), rng), _NEIGHBOURS, rng)
    close = _closeness(distances, by_chance)
    ordinary = _ordinary_distance(distances, close)
    scale = np.minimum(ordinary[:, None], ordinary[found])
    first, rank = np.nonzero(distances < close * scale)
    similarity = 1 - distances[first, rank] / scale[first, rank]
    pairs = np.sort([first, found[first, rank]], axis=0)
    once = np.unique(pairs[0] * len(distinct) + pairs[1], return_index=True)[1]
    return distinct[pairs[0, once]], distinct[pairs[1, once]], similarity[once]


def with_near_copies(groups: Array, first: Array, second: Array) -> Array:
    """The groups, joined wherever a pair of rows links two of them."""
    return merge_groups(groups, link(len(groups), first, second))


def _embedded(frame: pd.DataFrame, rng: np.random.Generator) -> Array:
    """Rows as points: numbers in standard deviations, and categories one unit from each other."""
    points = np.column_stack([_coordinates(column, rng) for _, column in frame.items()])
    if points.shape[1] <= _MOST_DIMENSIONS:
        return points
    projected: Array = points @ rng.normal(size=(points.shape[1], _MOST_DIMENSIONS))
    return projected


def _closeness(distances: Array, by_chance: float) -> float:
    """In d dimensions, each of nine neighbours is within r times the tenth's distance r^d of
    the time; and twice the neighbours reach 2^(1/d) times as far.
    """
    nearer, further = distances[:, (distances.shape[1] - 1) // 2], distances[:, -1]
    growth = np.median(np.divide(further, nearer, out=np.ones(len(nearer)), where=nearer > 0))
    return float(np.clip((by_chance / (_ORDINARY - 1)) ** np.log2(growth), *_CLOSE_BETWEEN))


def _ordinary_distance(distances: Array, close: float) -> Array:
    """The tenth neighbour's or, where a row has more copies than that, the first beyond them."""
    tenth = min(_ORDINARY, distances.shape[1]) - 1
    later = distances[:, tenth:]
    is_beyond = np.diff(later, axis=1, prepend=later[:, :1]) > (1 - close) * later
    ordinary: Array = later[np.arange(len(later)), is_beyond.argmax(axis=1)]
    return ordinary


def _coordinates(column: pd.Series, rng: np.random.Generator) -> Array:
    if is_numeric(column):
        values = np.clip(numbers(column), -1e150, 1e150)
        known = np.abs(values) < 1e150
        scaled = np.zeros(len(values))
        if known.any() and np.ptp(values[known]) > 1e-150:
            scaled[known] = (values[known] - values[known].mean()) / values[known].std()
        return scaled if known.all() else np.column_stack([scaled, known])
    coded = codes(column) + 1
    n_levels = coded.max() + 1
    if n_levels <= _MOST_LEVELS:
        corners = np.eye(n_levels)
    else:
        corners = rng.normal(size=(n_levels, _MOST_LEVELS)) / np.sqrt(_MOST_LEVELS)
    coordinates: Array = corners[coded] / np.sqrt(2)
    return coordinates
