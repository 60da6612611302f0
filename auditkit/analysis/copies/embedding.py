"""Rows of a table as points, so that they have distances."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from auditkit.analysis.copies.neighbours import lifted
from auditkit.data.columns import codes, is_numeric, numbers
from auditkit.data.sample import Array

_MOST_LEVELS = 16
_MOST_DIMENSIONS = 128
_CELLS_AT_ONCE = 2**17
_HUGE = 1e150

# A number for each row, or a code for each row with the corner at which each code lies.
_Axes = tuple[Array, Array | None]


def embedded(frame: pd.DataFrame, rows: Array, rng: np.random.Generator) -> Array:
    """These rows with numbers in standard deviations, and categories one unit from each other.

    The points are `lifted`, in single precision. Many dimensions are projected at random onto 128.
    """
    columns = (
        column if len(rows) == len(frame) else column.take(rows) for _, column in frame.items()
    )
    axes = [one for column in columns for one in _axes(column, rng)]
    width = sum(1 if corners is None else len(corners) for _, corners in axes)
    projection = None
    if width > _MOST_DIMENSIONS:
        projection = rng.standard_normal((width, _MOST_DIMENSIONS), dtype=np.float32)
    points = np.empty((len(rows), min(width, _MOST_DIMENSIONS) + 2), dtype=np.float32)
    step = max(_CELLS_AT_ONCE // width, 1024)
    for part in (slice(start, start + step) for start in range(0, len(rows), step)):
        block = np.vstack([v[part] if at is None else at[:, v[part]] for v, at in axes]).T
        points[part] = lifted(block if projection is None else block @ projection)
    return points


def _axes(column: pd.Series, rng: np.random.Generator) -> Iterator[_Axes]:
    if is_numeric(column):
        values = numbers(column)
        if values.min() > -_HUGE and values.max() < _HUGE:
            yield _standardised(values), None
            return
        known = np.abs(values) < _HUGE
        scaled = np.zeros(len(values), dtype=np.float32)
        if known.any():
            standard = _standardised(values[known])
            scaled[:], scaled[known] = standard.mean(), standard
        yield from ((scaled, None), (known, None))
        return
    coded = codes(column) + 1
    n_levels = coded.max() + 1
    if n_levels <= _MOST_LEVELS:
        corners = np.eye(n_levels)
    else:
        corners = rng.normal(size=(_MOST_LEVELS, n_levels)) / np.sqrt(_MOST_LEVELS)
    yield coded.astype(np.min_scalar_type(n_levels)), (corners / np.sqrt(2)).astype(np.float32)


def _standardised(values: Array) -> Array:
    """The values over their deviation, measured from a typical one. This overwrites them.

    An outlier can drag the mean so far that single precision would blur the other values.
    """
    few = np.sort(values[:: len(values) // 100 + 1])
    values -= few[len(few) // 2]
    deviation = np.sqrt(max(values @ values / len(values) - values.mean() ** 2, 0))
    values *= 1 / deviation if deviation > 1 / _HUGE else 0
    return values.astype(np.float32)
