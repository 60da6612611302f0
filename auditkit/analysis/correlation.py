"""Correlations, and the groups of columns that say so nearly the same that they go together."""

from itertools import combinations

import numpy as np
import pandas as pd
from scipy.special import entr

from auditkit.data.columns import codes, is_numeric, numbers
from auditkit.data.sample import Array
from auditkit.data.sorting import positions_by_code
from auditkit.evaluation.splits import link

_CLOSE = 0.9
_MOST_ROWS = 2000
_MOST_LEVELS = 50
_ROWS_PER_LEVEL = 10


def correlated_groups(frame: pd.DataFrame, rng: np.random.Generator) -> list[tuple[str, ...]]:
    """The columns in groups, in table order, judged on at most 2,000 rows.

    Numeric columns are joined at a rank correlation of 0.9 either way. A column of categories is
    joined to one with which it shares 90% of the information of both.
    """
    frame = frame.take(rng.permutation(len(frame))[:_MOST_ROWS])
    numeric = np.array([is_numeric(frame[name]) for name in frame.columns])
    pairs = [*_close_in_rank(frame, numeric), *_close_in_information(frame, numeric)]
    groups = link(frame.shape[1], *np.array(pairs, dtype=np.int64).reshape(-1, 2).T)
    return [tuple(frame.columns[members]) for members in positions_by_code(groups)]


def correlation(first: Array, second: Array) -> float:
    """Pearson's, and 0 where either is constant."""
    first, second = first - first.mean(), second - second.mean()
    return float(first @ second / max(np.sqrt((first @ first) * (second @ second)), 1e-9))


def unit_ranks(values: Array) -> Array:
    """Each column's ranks, centred and of length 1, so that dot products are correlations."""
    ranks = pd.DataFrame(values).rank()
    centred = (ranks - ranks.mean()).fillna(0).to_numpy()
    scaled: Array = centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-12)
    return scaled


def _close_in_rank(frame: pd.DataFrame, numeric: Array) -> list[tuple[int, int]]:
    if not (places := np.flatnonzero(numeric)).size:
        return []
    ranks = unit_ranks(np.column_stack([numbers(frame.iloc[:, at]) for at in places]))
    return [(a, b) for a, b in places[np.argwhere(abs(ranks.T @ ranks) >= _CLOSE)].tolist()]


def _close_in_information(frame: pd.DataFrame, numeric: Array) -> list[tuple[int, int]]:
    if numeric.all():
        return []
    most = min(_MOST_LEVELS, len(frame) // _ROWS_PER_LEVEL)
    coded = {at: codes(frame[name]) + 1 for at, name in enumerate(frame.columns)}
    own = {at: _entropy(column) for at, column in coded.items() if column.max() <= most}

    def is_close(a: int, b: int) -> bool:
        shared = own[a] + own[b] - _entropy(coded[a] * (most + 1) + coded[b])
        return shared >= _CLOSE * max(own[a], own[b]) > 0

    return [
        (a, b) for a, b in combinations(own, 2) if not (numeric[a] & numeric[b]) and is_close(a, b)
    ]


def _entropy(coded: Array) -> float:
    return float(entr(np.bincount(coded) / len(coded)).sum())
