"""Columns of any dtype, as numbers or as codes."""

from collections.abc import Hashable

import numpy as np
import pandas as pd

from auditkit.data.blocks import blocks
from auditkit.data.sample import Array
from auditkit.data.sorting import distinct

_NUMERIC_OBJECTS = {"integer", "floating", "mixed-integer-float", "boolean", "decimal"}
# In nanoseconds, pandas' default, it could not be taken from 9999-12-31, which stands for "never".
_EPOCH = pd.Timestamp(0, tz="UTC").as_unit("s")
_GLANCE = 1000


def is_temporal(column: pd.Series) -> bool:
    if column.dtype == object:
        return pd.api.types.infer_dtype(column) in ("date", "datetime")
    return column.dtype.kind in "mM" or isinstance(column.dtype, pd.PeriodDtype)


def is_numeric(column: pd.Series) -> bool:
    """Whether the values have an order and distances: numbers, booleans and times."""
    if column.dtype == object and pd.api.types.infer_dtype(column) in _NUMERIC_OBJECTS:
        return True
    return column.dtype.kind in "biuf" or is_temporal(column)


def is_plain(column: pd.Series) -> bool:
    """Whether it holds NumPy's own integers or floats."""
    return isinstance(column.dtype, np.dtype) and column.dtype.kind in "iuf"


def in_native_order(column: pd.Series) -> pd.Series:
    """With this machine's byte order, which pandas needs. FITS and netCDF have the other."""
    return column.astype(column.dtype.newbyteorder()) if _is_swapped(column.dtype) else column


def all_in_native_order(frame: pd.DataFrame) -> pd.DataFrame:
    dtypes = {name: each.newbyteorder() for name, each in frame.dtypes.items() if _is_swapped(each)}
    return frame.astype(dtypes) if dtypes else frame


def _is_swapped(dtype: object) -> bool:
    return isinstance(dtype, np.dtype) and not dtype.isnative


def numbers(column: pd.Series, *, copy: bool = True) -> Array:
    """A numeric column as floats, times as seconds, and missing values as NaN."""
    if isinstance(column.dtype, pd.PeriodDtype):
        column = column.dt.to_timestamp()
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    elif is_temporal(column):
        column = (_in_utc(column) - _EPOCH).dt.total_seconds()
    elif column.dtype == object:
        column = pd.to_numeric(column, errors="coerce")
    values: Array = column.to_numpy(dtype=float, na_value=np.nan, copy=copy)
    return values


def _in_utc(column: pd.Series) -> pd.Series:
    try:
        return pd.to_datetime(column, utc=True)
    except pd.errors.OutOfBoundsDatetime:
        # pandas 2 reads objects as nanoseconds, which end in 2262.
        return column.astype("datetime64[us, UTC]")


def comparable(column: pd.Series) -> pd.Series:
    """The column with lists, dicts and arrays replaced by equal-when-equal hashable values."""
    if column.dtype == object or isinstance(column.dtype, pd.ArrowDtype):
        return pd.Series([_hashable(cell) for cell in column], index=column.index, dtype=object)
    return column


def codes(column: pd.Series) -> Array:
    """Equal values get equal codes, counted from 0 in order of appearance; missing ones get -1."""
    if column.dtype == np.int64 and len(blocks(len(column))) > 1:
        values = column.to_numpy()
        least, greatest = int(values.min()), int(values.max())
        if greatest - least < len(values) < 2**31:
            return _looked_up(values, least, greatest)
    coded: Array = pd.factorize(comparable(column))[0]
    return coded


def _looked_up(values: Array, least: int, greatest: int) -> Array:
    """`codes` of close integers. A table with a place for each is far smaller than a hash table."""
    table, n_codes = np.full(greatest - least + 1, -1, dtype=np.int32), 0
    coded = np.empty(len(values), dtype=np.int64)
    for block in blocks(len(values)):
        places = values[block] - least
        new = pd.unique(places[table[places] < 0])
        table[new] = np.arange(n_codes, n_codes + len(new))
        coded[block], n_codes = table[places], n_codes + len(new)
    return coded


def first_rows(coded: Array) -> Array:
    """Where each of the `codes` first occurs: they count up, so where their maximum reaches it."""
    firsts = np.empty(coded.max(initial=-1) + 1, dtype=np.int64)
    n_found = 0
    for block in blocks(len(coded)):
        if n_found < len(firsts):
            reached = np.maximum.accumulate(coded[block])
            new = np.arange(n_found, reached[-1] + 1)
            firsts[new], n_found = block.start + reached.searchsorted(new), n_found + len(new)
    return firsts


def count_values(column: pd.Series) -> int:
    """How many different values a column holds, missing ones aside."""
    if is_plain(column):
        # Hashing is faster for few different numbers, and sorting for many.
        are_few = column.dtype.isnative and column.head(_GLANCE).nunique() < _GLANCE / 10
        return int(column.nunique()) if are_few else distinct(column.dropna().to_numpy()).size
    return int(codes(column).max(initial=-1)) + 1


def cluster_codes(column: pd.Series) -> Array:
    """Like `codes`, but each missing value is alone: an unknown identity is not a shared one."""
    coded = codes(column)
    missing = coded < 0
    return np.where(missing, coded.max() + np.cumsum(missing), coded) if missing.any() else coded


def _hashable(cell: object) -> object:
    if isinstance(cell, dict):
        return frozenset((key, _hashable(value)) for key, value in cell.items())
    if isinstance(cell, np.ndarray):
        return _hashable(cell.tolist())
    if isinstance(cell, list | tuple):
        return tuple(map(_hashable, cell))
    if isinstance(cell, set):
        return frozenset(cell)
    return cell if isinstance(cell, Hashable) else repr(cell)
