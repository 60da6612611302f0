"""Work on long arrays a block of rows at a time.

NumPy makes a new array for every step of a formula. With millions of rows those outgrow the
processor's caches and the allocator's pool, and together take many times the table. Those of a
block do neither.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from auditkit.data.sample import Array, Sample, extreme_exponent

ROWS = 2**14
# Values for some rows at a time, in any order. No row comes twice, and one that never comes has 0.
# They can be read only once.
Pieces = Iterable[tuple[Array | slice, Array]]


def blocks(stop: int, start: int = 0) -> list[slice]:
    """Consecutive slices of these rows. There is always one."""
    return [slice(at, min(at + ROWS, stop)) for at in range(start, max(stop, start + 1), ROWS)]


def mapped(function: Callable[..., Array], *columns: "Column") -> Array:
    """`function(*columns)`, for a function that gives each row a value of its own."""
    first, *later = blocks(size := len(columns[0]))
    if not later:
        return function(*_whole(columns))
    values = function(*_cut(columns, first))
    whole = np.empty(size, values.dtype)
    whole[first] = values
    for block in later:
        whole[block] = function(*_cut(columns, block))
    return whole


def in_pieces(function: Callable[..., Array], *columns: "Column") -> Pieces:
    """What `mapped` gives, for a caller that need not hold it all."""
    return ((block, function(*_cut(columns, block))) for block in blocks(len(columns[0])))


@dataclass(frozen=True, eq=False)
class Derived:
    """What `mapped` gives, worked out for the rows that are asked for. `[:]` asks for all."""

    function: Callable[..., Array]
    columns: tuple["Column", ...]

    def __len__(self) -> int:
        return len(self.columns[0])

    def __getitem__(self, rows: Array | slice) -> Array:
        is_all = isinstance(rows, slice) and rows == slice(None)
        return mapped(self.function, *(self.columns if is_all else _cut(self.columns, rows)))


Column = Array | Sample | Derived


def gathered(pieces: Pieces, size: int) -> Array:
    """The value of each of so many rows."""
    whole = np.zeros(size)
    for rows, values in pieces:
        whole[rows] = values
    return whole


def summed(function: Callable[..., Any], *columns: Column) -> Any:
    """`function(*columns)`, for a function that adds up over rows."""
    if len(each := blocks(len(columns[0]))) == 1:
        return function(*_whole(columns))
    return sum(function(*_cut(columns, block)) for block in each)


def binned_sums(codes: Array, values: Array, width: int = 0) -> Array:
    """`np.bincount`, which would copy arrays that are read-only or broadcast."""
    sums = np.zeros(max(width, codes.max(initial=-1) + 1))
    for block in blocks(len(codes)):
        np.add.at(sums, codes[block], np.ascontiguousarray(values[block], dtype=float))
    return sums


def dot(first: Array, second: Array) -> float:
    """Without BLAS, whose threads would then spin while the bootstrap needs the cores."""
    return float(np.einsum("i,i", first, second, dtype=float))


def weighted_mean(values: Array, mass: Array) -> float:
    return float(summed(lambda part, its: (part * its).sum(), values, mass) / mass.sum())


def length(vector: Array) -> float:
    """The Euclidean length, also where the squares of the values would overflow or vanish."""
    if exponent := extreme_exponent(vector):
        return float(np.ldexp(length(np.ldexp(vector, -exponent)), exponent))
    return math.sqrt(dot(vector, vector))


def _whole(columns: Iterable[Column]) -> list[Array | Sample]:
    return [each[:] if isinstance(each, Derived) else each for each in columns]


def _cut(columns: Iterable[Column], rows: Array | slice) -> list[Array | Sample]:
    return [each.take(rows) if isinstance(each, Sample) else each[rows] for each in columns]
