"""Edits that take the information out of columns.

Each copies real cells from other rows, so that integers, dates and categories stay what they were.
"""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from auditkit.data.columns import codes, is_numeric
from auditkit.data.sample import Array
from auditkit.evaluation.additive import commonest_levels, predict_additively, tame_numbers

_ROWS_TO_LEARN_FROM = 3000


@dataclass(frozen=True)
class Constant:
    """Give every row the median, or the commonest value."""

    columns: tuple[str, ...]

    def __call__(self, inputs: pd.DataFrame, background: pd.DataFrame) -> pd.DataFrame:
        donors = {n: np.full(len(inputs), _typical_row(background[n])) for n in self.columns}
        return filled(inputs, background, donors)


@dataclass(frozen=True)
class ConditionalMean:
    """Give each row what the other columns predict for it, without looking at labels."""

    columns: tuple[str, ...]

    def __call__(self, inputs: pd.DataFrame, background: pd.DataFrame) -> pd.DataFrame:
        others = [name for name in inputs.columns if name not in self.columns]
        drawn = np.random.default_rng(0).permutation(len(background))[:_ROWS_TO_LEARN_FROM]
        known = background.take(drawn)
        targets = {name: _as_targets(known[name]) for name in self.columns}
        targets = {name: values for name, values in targets.items() if values.size}
        edited = Constant(self.columns)(inputs, background)
        if not others or not targets:
            return edited
        expected = predict_additively(known[others], np.hstack([*targets.values()]), inputs[others])
        ends = np.cumsum([values.shape[1] for values in targets.values()])
        parts = zip(targets.items(), np.split(expected, ends[:-1], axis=1), strict=True)
        donors = {name: _nearest_rows(values, part) for (name, values), part in parts}
        return filled(edited, known, donors)


@dataclass(frozen=True, eq=False)
class Borrowed:
    """Give each table row the `values` of another: the one at its position in `donors`."""

    values: pd.DataFrame
    donors: Array

    def __call__(self, inputs: pd.DataFrame, background: pd.DataFrame) -> pd.DataFrame:
        donors = self.donors[inputs.index.to_numpy()]
        return filled(inputs, self.values, dict.fromkeys(self.values.columns, donors))


def filled(inputs: pd.DataFrame, source: pd.DataFrame, donors: dict[str, Array]) -> pd.DataFrame:
    """`inputs` with each of these columns taken from the rows of `source` at its donors."""
    edited = inputs.copy(deep=False)
    for name, rows in donors.items():
        edited[name] = source[name].take(rows).set_axis(inputs.index)
    return edited


def _typical_row(column: pd.Series) -> int:
    if is_numeric(column):
        values = tame_numbers(column)
        present = np.flatnonzero(~np.isnan(values))
        return int(present[np.argsort(values[present])[present.size // 2]]) if present.size else 0
    coded = codes(column)
    return int(np.argmax(coded == np.bincount(coded[coded >= 0], minlength=1).argmax()))


def _as_targets(column: pd.Series) -> Array:
    """A column of numbers, NaN where unknown, or one for each common level; none if constant."""
    if is_numeric(column):
        values = tame_numbers(column)[:, None]
        return values if np.unique(values[~np.isnan(values)]).size > 1 else values[:, :0]
    indicators = commonest_levels(codes(column), len(column)).astype(float)
    return indicators if indicators.shape[1] > 1 else indicators[:, :0]


def _nearest_rows(targets: Array, expected: Array) -> Array:
    """For each prediction, a row with the likeliest level or the nearest number."""
    if targets.shape[1] > 1:
        likeliest: Array = targets.argmax(axis=0)[expected.argmax(axis=1)]
        return likeliest
    present = np.flatnonzero(~np.isnan(targets[:, 0]))
    distinct, first = np.unique(targets[present, 0], return_index=True)
    between = (distinct[1:] + distinct[:-1]) / 2
    nearest: Array = present[first[np.searchsorted(between, expected[:, 0])]]
    return nearest
