"""Recognise columns that label rows instead of describing them."""

import re

import numpy as np
import pandas as pd

from auditkit.analysis.leaks.names import suggests_entity, suggests_identifier
from auditkit.data.columns import codes, is_numeric, is_temporal, numbers

_UNIQUE = 0.99
_FEWEST_VALUES = 20
_LARGEST_SHARE = 0.1
_ROWS_IN_A_SMALL_GROUP = 20
_MOST_SHAPES = 10
_CELLS_READ = 1000


def is_row_label(name: str, cells: pd.Series) -> bool:
    """Whether nearly every row has a label of its own: a key, a counter or a file name.

    This accuses a column, so it spares sparse whole numbers, which may be amounts. `is_key`, which
    only leaves a column out of a comparison, takes those too.
    """
    known = cells.dropna()
    if len(known) < max(_FEWEST_VALUES, len(cells) / 2) or not _could_label(known):
        return False
    distinct = codes(known).max() + 1
    if suggests_identifier(name):
        # Copied rows repeat their keys.
        return bool(distinct > len(known) / 2)
    if distinct < _UNIQUE * len(known):
        return False
    if is_numeric(known):
        # Amounts in cents are unique integers too, but they leave gaps.
        return bool(np.ptp(numbers(known)) <= 2 * len(known))
    return len(_shapes(known)) <= _MOST_SHAPES


def is_group_label(name: str, cells: pd.Series) -> bool:
    """Whether the values label individuals with several rows each, rather than categories."""
    known = cells.dropna()
    if known.empty or not _could_label(known):
        return False
    sizes = np.bincount(codes(known))
    if not _FEWEST_VALUES <= len(sizes) < _UNIQUE * len(known):
        return False
    if sizes.max() > _LARGEST_SHARE * len(known):
        return False
    is_small = sizes.mean() <= _ROWS_IN_A_SMALL_GROUP
    return suggests_entity(name) or bool(
        is_small and (suggests_identifier(name) or _is_code(known))
    )


def _could_label(known: pd.Series) -> bool:
    if not is_numeric(known):
        return all(isinstance(cell, str) for cell in _some(known))
    values = numbers(known)
    return not is_temporal(known) and bool((np.isfinite(values) & (values == values.round())).all())


def _is_code(known: pd.Series) -> bool:
    """As P001, P002 and so on are."""
    shapes = set() if is_numeric(known) else _shapes(known)
    return len(shapes) == 1 and shapes.pop()[:1].isalpha()


def _shapes(known: pd.Series) -> set[str]:
    return {re.sub(r"\d+", "0", cell) for cell in _some(known)}


def _some(known: pd.Series) -> pd.Series:
    return known.iloc[:: max(len(known) // _CELLS_READ, 1)]
