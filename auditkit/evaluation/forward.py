"""Splits in which every train row comes before every test row."""

from datetime import timedelta
from numbers import Real

import numpy as np
import pandas as pd

from auditkit.data.columns import is_temporal
from auditkit.data.sample import Array
from auditkit.errors import InputError
from auditkit.evaluation.splits import Split

Gap = float | str | timedelta | None
# Folds that began any earlier would learn from so few rows that they understate the score.
_TESTED = 0.5
_GAP_SHARE = 0.01
_DAY = 86_400


def forward_splits(times: Array, rows: Array, n_splits: int, gap: float | None) -> list[Split]:
    """Test the later half of the rows in `n_splits` periods, each after training on its past.

    Rows of one time stay together, so there are fewer splits if there are too few times. The
    `gap` before each period is in the units of `times`; by default it is 1% of the rows.
    """
    moments, moment = np.unique(times[rows], return_inverse=True)
    ordered = np.sort(moment)
    n_splits = min(n_splits, len(moments) - 1)
    steps = np.arange(n_splits)
    starts = ordered[((1 - _TESTED + _TESTED * steps / max(n_splits, 1)) * len(rows)).astype(int)]
    # Each period needs a moment of its own, and the first needs one before it.
    starts = np.maximum.accumulate(np.clip(starts - steps, 1, len(moments) - n_splits)) + steps
    splits: list[Split] = []
    for start, end in zip(starts, [*starts[1:], len(moments)], strict=False):
        if gap is None:
            n_earlier = np.searchsorted(ordered, start)
            is_past = moment <= ordered[max(n_earlier - 1 - int(_GAP_SHARE * len(rows)), 0)]
        else:
            is_past = times[rows] < moments[start] - gap
        splits.append(Split(rows[is_past], rows[(start <= moment) & (moment < end)], len(splits)))
    return splits


def gap_in_units(gap: Gap, time: pd.Series) -> float | None:
    """A gap in the units that `numbers` gives the column. Beside dates, a number means days."""
    if gap is None:
        return None
    size = np.nan
    if isinstance(gap, Real) and not isinstance(gap, np.timedelta64):
        size = float(gap) * (_DAY if is_temporal(time) else 1)
    elif is_temporal(time):
        size = pd.to_timedelta(gap, errors="coerce") / pd.Timedelta(seconds=1)
    if not 0 <= size < np.inf:
        wanted = "days, or a duration such as '12h'" if is_temporal(time) else "the time's units"
        raise InputError(f"The gap is {gap!r}. Pass a number, at least 0, of {wanted}.")
    return size
