"""Count rows into cells, on the finest grid at which the cells stay few."""

from bisect import bisect_left
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from auditkit.data.partitions.hashing import row_hashes
from auditkit.data.sample import Array
from auditkit.data.sorting import distinct
from auditkit.errors import InputError

_EXACT, _WHOLE = 50, 64
# The bits kept of a value's mantissa, and of an entity's hash. Each grid refines the next, so the
# one that a tally ends on depends on its rows, and not on their order.
_GRIDS = (
    *((bits, _WHOLE) for bits in (_EXACT, 20, 17, *range(15, 5, -1))),
    *((6, 16), (5, 14), (4, 12), (4, 11), (4, 10), (3, 10), (3, 9), (2, 9), (2, 8), (1, 8), (1, 7)),
)
_OVERFLOW = 8
_COMBINED = {"n": "sum", "mass": "sum", "sum": "sum", "low": "min", "high": "max"}


def bin_codes(values: Array, bits: int = _EXACT, *, sharp_at_one: bool = False) -> Array:
    """Codes in the order of the values, equal for those that share their leading `bits`.

    Bins narrow towards 0 and, for probabilities, towards 1 as well. They need no look at the data.
    """
    size = abs(np.asarray(values, dtype=float))
    codes = _bits(size)
    if sharp_at_one:
        half, one = _bits(np.array([0.5, 1.0]))
        upper = np.where(size > 1, codes - one, -_bits(abs(1 - size)))
        codes = np.where(size > 0.5, 2 * half + upper, codes)
    return np.where(values < 0, ~codes, codes) >> (_EXACT - bits)


def _bits(sizes: Array) -> Array:
    return sizes.view(np.int64) >> 2


@dataclass(frozen=True, eq=False)
class Tally:
    """A table of cells, of which there should be at `most` so many.

    The first word of a column's name says what it is. "n", "mass" and "sum" are added up, and
    "low" and "high" are extremes. The others are keys, of which "bin" and "entity" coarsen.
    """

    most: int
    cells: pa.Table | None = None
    grid: int = 0

    @property
    def pools_entities(self) -> bool:
        return _GRIDS[self.grid][1] < _WHOLE

    @property
    def keys(self) -> list[str]:
        assert self.cells is not None
        return [name for name in self.cells.column_names if name.split()[0] not in _COMBINED]

    def add(self, rows: dict[str, Array]) -> Self:
        return self.merge(replace(self, cells=pa.table(rows), grid=0))

    def merge(self, other: Self) -> Self:
        if not (sides := [side for side in (self, other) if side.cells is not None]):
            return self
        grid = max(side.grid for side in sides)
        cells = pa.concat_tables(side._on(grid).cells for side in sides)
        merged = replace(self, cells=cells, grid=grid)._grouped()
        if len(merged) > self.most and grid + 1 < len(_GRIDS):
            grid = bisect_left(range(len(_GRIDS) - 1), True, grid + 1, key=merged._fits_on)
            merged = merged._on(grid)._grouped()
        if len(merged) > _OVERFLOW * self.most:
            raise InputError(
                f"The classes, groups and models make over {_OVERFLOW * self.most:,} combinations. "
                "Pass fewer groups or models at a time."
            )
        return merged

    def __len__(self) -> int:
        return 0 if self.cells is None else len(self.cells)

    def _fits_on(self, grid: int) -> bool:
        cells = self._on(grid).cells
        assert cells is not None
        return len(distinct(row_hashes(cells.select(self.keys).to_pandas()))) <= self.most

    def _on(self, grid: int) -> Self:
        assert self.cells is not None
        of_bins, of_entities = np.subtract(_GRIDS[self.grid], _GRIDS[grid]).tolist()
        cells = self.cells
        for at, name in enumerate(cells.column_names):
            if shift := {"bin": of_bins, "entity": of_entities}.get(name.split()[0]):
                shifted = pc.shift_right(cells[name], pa.scalar(shift, cells[name].type))
                cells = cells.set_column(at, name, shifted)
        return replace(self, cells=cells, grid=grid)

    def _grouped(self) -> Self:
        assert self.cells is not None
        names, keys = self.cells.column_names, self.keys
        combined = [(name, _COMBINED[name.split()[0]]) for name in names if name not in keys]
        cells = self.cells.group_by(keys, use_threads=False).aggregate(combined)
        plain = {f"{name}_{how}": name for name, how in combined}
        cells = cells.rename_columns([plain.get(name, name) for name in cells.column_names])
        # The chunks are slices of one buffer, all of which would be pickled with each of them.
        return replace(self, cells=cells.select(names).combine_chunks())
