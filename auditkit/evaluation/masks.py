"""Edits that take the information out of columns, and keep their dtypes."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from auditkit.data.columns import codes, is_numeric, numbers
from auditkit.data.sample import Array
from auditkit.evaluation.boosting import Boosting

_ROWS_TO_LEARN_FROM = 3000
_COMMONEST_LEVELS = 10


@dataclass(frozen=True)
class Constant:
    """Give every row the median, or the commonest value."""

    columns: tuple[str, ...]

    def __call__(self, inputs: pd.DataFrame, background: pd.DataFrame) -> pd.DataFrame:
        edited = inputs.copy()
        for name in self.columns:
            donors = np.full(len(inputs), _typical_row(background[name]))
            edited[name] = background[name].array.take(donors)
        return edited


@dataclass(frozen=True)
class ConditionalMean:
    """Give each row what the other columns predict for it, without looking at labels."""

    columns: tuple[str, ...]

    def __call__(self, inputs: pd.DataFrame, background: pd.DataFrame) -> pd.DataFrame:
        edited = Constant(self.columns)(inputs, background)
        others = [name for name in inputs.columns if name not in self.columns]
        background = background.iloc[:: -(-len(background) // _ROWS_TO_LEARN_FROM)]
        for name in self.columns if others else ():
            known = background[codes(background[name]) >= 0]
            if is_numeric(known[name]):
                known = known[np.isfinite(numbers(known[name]))]
            if codes(known[name]).any():
                donors = _likely_rows(known[name], known[others], inputs[others])
                edited[name] = known[name].array.take(donors)
        return edited


def _typical_row(column: pd.Series) -> int:
    coded = codes(column)
    present = np.flatnonzero(coded >= 0)
    if not present.size:
        return 0
    if is_numeric(column):
        return int(present[np.argsort(numbers(column)[present])[present.size // 2]])
    return int(np.argmax(coded == np.bincount(coded[present]).argmax()))


def _likely_rows(column: pd.Series, others: pd.DataFrame, inputs: pd.DataFrame) -> Array:
    """For each input row, the row of `column` nearest to its prediction.

    Copying a real cell keeps integers, dates and categories what they were.
    """
    if is_numeric(column):
        values = numbers(column)
        predicted = Boosting(is_regressor=True, quick=True).fit(others, values).predict(inputs)
        distinct, rows = np.unique(values, return_index=True)
        nearest: Array = rows[np.searchsorted((distinct[1:] + distinct[:-1]) / 2, predicted)]
        return nearest
    coded = codes(column)
    common = np.isin(coded, np.argsort(-np.bincount(coded), kind="stable")[:_COMMONEST_LEVELS])
    likeliest = Boosting(quick=True).fit(others[common], coded[common]).predict(inputs)
    donors: Array = np.unique(coded, return_index=True)[1][likeliest]
    return donors
