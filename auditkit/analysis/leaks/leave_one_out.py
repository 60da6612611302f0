"""Columns that hold the mean label of the other rows of a category."""

from collections.abc import Sequence

import numpy as np

from auditkit.analysis.correlation import correlation
from auditkit.analysis.leaks.screen import MOST_ROWS
from auditkit.data.columns import codes, count_values, is_numeric
from auditkit.data.sample import Array
from auditkit.evaluation.evaluation import Evaluation
from auditkit.evaluation.sampling import note_sample

_FEWEST_CATEGORIES = 10
_MOST_KEYS = 20
_ROUNDING = 1e-6
_SLACK_IN_SLOPE = 1e-3


def categories(evaluation: Evaluation, outcomes: Sequence[Array]) -> dict[str, tuple[Array, Array]]:
    """For each column of categories, some whole categories' rows, and their codes."""
    table = evaluation.table
    keys: dict[str, tuple[Array, Array]] = {}
    for name in sorted(table.columns, key=lambda name: is_numeric(table[name])):
        n_values = count_values(table[name]) if len(keys) < _MOST_KEYS else 0
        if name != evaluation.roles.target and _FEWEST_CATEGORIES <= n_values <= len(table) / 2:
            keys[name] = _some(codes(table[name]), n_values, outcomes)
    return keys


def leaves_one_out(values: Array, outcome: Array, members: Array) -> bool:
    """Whether, within nearly every category, the column falls exactly as a row's label rises."""
    sizes = np.bincount(members)
    with np.errstate(all="ignore"):
        v, y = (side - (np.bincount(members, side) / sizes)[members] for side in (values, outcome))
        vy, vv, yy = (np.bincount(members, product) for product in (v * y, v * v, y * y))
        is_telling = (sizes > 2) & (yy > 0)
        is_exact = is_telling & (vy / np.sqrt(vv * yy) < _ROUNDING - 1)
        # A row moves the mean of the others by at most its share of them.
        is_mean = is_exact & (-vy / yy * (sizes - 1) < 1 + _SLACK_IN_SLOPE)
    if is_mean.sum() < max(_FEWEST_CATEGORIES, 0.9 * is_telling.sum()):
        return False
    # A reversed copy of the target falls in the same way, but across categories too.
    return correlation(np.nan_to_num(values), outcome) > _ROUNDING - 1


def _some(coded: Array, n_values: int, outcomes: Sequence[Array]) -> tuple[Array, Array]:
    """The first categories, and the first in which each outcome varies, as only those can tell."""
    fewest, rows = 2 * _FEWEST_CATEGORIES, np.flatnonzero(coded >= 0)
    is_kept = np.arange(n_values) <= max(fewest, n_values * MOST_ROWS // len(coded))
    coded = coded[rows]
    is_large = np.bincount(coded) > 2
    for outcome in outcomes:
        of_one_row = np.empty(n_values)
        of_one_row[coded] = outcome[rows]
        varies = np.bincount(coded, outcome[rows] != of_one_row[coded]) > 0
        is_kept[np.flatnonzero(varies & is_large)[:fewest]] = True
    note_sample(is_kept.sum(), n_values, "categories, for means that leave a row out")
    return rows[is_kept[coded]], (np.cumsum(is_kept) - 1)[coded[is_kept[coded]]]
