"""The levels of a column: its values, or readable bins of them, with missing as one more."""

import math
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import pandas as pd

from auditkit.data.columns import codes, count_values, first_rows, is_numeric, is_temporal, numbers
from auditkit.data.sample import Array

MISSING = "(missing)"
# Up to this many distinct numbers are as likely to be codes, of sites or grades, as amounts.
_MOST_UNBINNED = 20
_SECONDS_OF_UNITS = (86_400, 3_600, 60, 1)


def levels(column: pd.Series, *, bins: int = 4) -> tuple[Array, tuple[str, ...]]:
    """A code for each row, counted from 0, and a distinct name for each code.

    Numbers and times with over 20 distinct values are cut at round values into about `bins`
    equal parts. Other values are sorted, and a categorical column keeps all its categories, used
    or not, in their order. Missing values, if any, are the last level.
    """
    if isinstance(column.dtype, pd.CategoricalDtype):
        coded, values = column.cat.codes.to_numpy(), list(column.cat.categories)
    elif is_numeric(column) and count_values(column) > _MOST_UNBINNED:
        coded, values = _binned(column, bins)
    else:
        coded, values = _sorted(column)
    names = _distinct_names(values)
    if (coded < 0).any():
        missing = MISSING
        while missing in names:
            missing = f"({missing})"
        coded, names = np.where(coded < 0, len(names), coded), (*names, missing)
    return coded.astype(np.int64, copy=False), names


def cuts(column: pd.Series, bins: int) -> tuple[Array, tuple[str, ...]]:
    """Round values that cut a numeric column into about `bins` equal parts, and their names.

    The values are on the scale of `numbers`, and each belongs to the part above it.
    """
    values = np.sort(numbers(column, copy=False))
    values = values[values.searchsorted(-np.inf, "right") : values.searchsorted(np.inf)]
    # Where each value but the least first stands. A cut can only be made there.
    starts = np.flatnonzero(values[1:] != values[:-1]) + 1
    if not starts.size:
        return np.empty(0), ()
    first = last = starts
    if len(starts) >= bins:
        first, last = _starts_near(starts, len(values), bins)
    gaps = zip(values[first - 1].tolist(), values[last].tolist(), strict=True)
    is_time = is_temporal(column)
    edges = np.unique([_roundest(low, high, is_time) for low, high in gaps])
    return edges, tuple(_edge_name(edge, column) for edge in edges.tolist())


def _starts_near(starts: Array, size: int, bins: int) -> tuple[Array, Array]:
    """For each even cut, the first and last start within a tenth of a part, or else the nearest."""
    targets, slack = np.arange(1, bins) * size / bins, 0.1 * size / bins

    def reaching(positions: Array) -> Array:
        return starts.searchsorted(positions.astype(np.int64))

    after = reaching(np.ceil(targets)).clip(max=len(starts) - 1)
    around = np.union1d((after - 1).clip(min=0), after)
    nearest = np.rint(np.interp(targets, starts[around], around + 1)).astype(int) - 1
    first = np.minimum(nearest, reaching(np.ceil(targets - slack)))
    last = np.maximum(nearest, reaching(np.floor(targets + slack) + 1) - 1)
    return starts[first], starts[last]


def commonest(coded: Array) -> Array:
    """Every code from 0 to the highest, those with the most rows first and ties in order."""
    return np.argsort(-np.bincount(coded), kind="stable")


def rarest_pooled(coded: Array, kept: int) -> Array:
    """Codes from 0 for the `kept` commonest, and one more for all the others."""
    return np.asarray(np.minimum(np.argsort(commonest(coded)), kept)[coded])


def _binned(column: pd.Series, bins: int) -> tuple[Array, list[object]]:
    edges, names = cuts(column, bins)
    values = numbers(column)
    coded = np.where(np.isnan(values), -1, np.searchsorted(edges, values, side="right"))
    if not names:
        return coded, ["any"]
    between = [f"{low} to < {high}" for low, high in pairwise(names)]
    return coded, [f"< {names[0]}", *between, f">= {names[-1]}"]


def _sorted(column: pd.Series) -> tuple[Array, list[object]]:
    coded = codes(column)
    values = column.iloc[first_rows(coded)]
    keys = numbers(values) if is_numeric(column) else np.array([str(v) for v in values], object)
    order = np.argsort(keys, kind="stable")
    return np.append(np.argsort(order), -1)[coded], list(values.iloc[order])


def _distinct_names(values: list[object]) -> tuple[str, ...]:
    """The values as text, quoted where that alone tells the text "1" from the number 1."""
    names = [_name(value) for value in values]
    uses = Counter(names)
    return tuple(
        name if uses[name] == 1 else repr(value) for name, value in zip(names, values, strict=True)
    )


def _name(value: object) -> str:
    if isinstance(value, float | np.floating):
        return str(value).removesuffix(".0")
    return str(value).removesuffix(" 00:00:00") if isinstance(value, pd.Timestamp) else str(value)


def _edge_name(edge: float, column: pd.Series) -> str:
    if column.dtype.kind == "m":
        return _name(pd.Timedelta(seconds=edge))
    if is_temporal(column):
        zone = getattr(column.dtype, "tz", None)
        return _name(pd.Timestamp(round(edge * 1e6), unit="us", tz=zone))
    return _name(edge)


def _roundest(low: float, high: float, is_time: bool) -> float:
    """The number with the fewest digits, or the time in the largest unit, in (low, high]."""
    return next((value for value in _roundings(high, is_time) if low < value <= high), high)


def _roundings(value: float, is_time: bool) -> Iterator[float]:
    if is_time:
        yield from (value // unit * unit for unit in _SECONDS_OF_UNITS)
        return
    yield 0.0
    largest = math.floor(math.log10(abs(value))) if value else 0
    for power in range(largest, max(largest - 15, -300), -1):
        yield round(math.floor(value / 10.0**power) * 10.0**power, -power)
