"""Rows of a table that are far closer to each other than to the rest."""

import numpy as np
import pandas as pd

from auditkit.analysis.copies.exact import equal_rows
from auditkit.analysis.copies.neighbours import nearest
from auditkit.data.columns import codes, is_numeric, numbers
from auditkit.data.sample import Array

CLOSE = 0.2
_NEIGHBOURS = 20
_ORDINARY = 10
_MOST_LEVELS = 16
_MOST_DIMENSIONS = 128


def close_pairs(
    frame: pd.DataFrame, rng: np.random.Generator, close: float = CLOSE
) -> tuple[Array, Array, Array]:
    """First rows, second rows and similarities of the near copies among the distinct rows.

    Two rows are near copies if each is nearer to the other than `close` times the distance of
    an ordinary neighbour. Similarity is one minus that ratio. A set of exact copies is
    represented by its first row.
    """
    distinct = np.unique(equal_rows(frame), return_index=True)[1]
    if len(distinct) < 3:
        return distinct[:0], distinct[:0], np.empty(0)
    found, distances = nearest(embedded(frame.take(distinct), rng), _NEIGHBOURS, rng)
    ordinary = _ordinary_distance(distances, close)
    scale = np.minimum(ordinary[:, None], ordinary[found])
    first, rank = np.nonzero(distances < close * scale)
    similarity = 1 - distances[first, rank] / scale[first, rank]
    pairs = np.sort([first, found[first, rank]], axis=0)
    once = np.unique(pairs[0] * len(distinct) + pairs[1], return_index=True)[1]
    return distinct[pairs[0, once]], distinct[pairs[1, once]], similarity[once]


def embedded(frame: pd.DataFrame, rng: np.random.Generator) -> Array:
    """Rows as points: numbers in standard deviations, and categories one unit from each other."""
    points = np.column_stack([_coordinates(column, rng) for _, column in frame.items()])
    if points.shape[1] <= _MOST_DIMENSIONS:
        return points
    projected: Array = points @ rng.normal(size=(points.shape[1], _MOST_DIMENSIONS))
    return projected


def _ordinary_distance(distances: Array, close: float) -> Array:
    """The tenth neighbour's or, where a row has more copies than that, the first beyond them."""
    tenth = min(_ORDINARY, distances.shape[1]) - 1
    later = distances[:, tenth:]
    is_beyond = np.diff(later, axis=1, prepend=later[:, :1]) > (1 - close) * later
    return later[np.arange(len(later)), is_beyond.argmax(axis=1)]


def _coordinates(column: pd.Series, rng: np.random.Generator) -> Array:
    if is_numeric(column):
        values = np.clip(numbers(column), -1e150, 1e150)
        known = np.abs(values) < 1e150
        scaled = np.zeros(len(values))
        if known.any() and np.ptp(values[known]):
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
