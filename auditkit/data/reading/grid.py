"""Set aside the rows and columns of a sheet or a text file that are not data."""

import math
import re

import numpy as np
import pyarrow.compute as pc

from auditkit.data.reading.guards import check_names
from auditkit.data.reading.header import SAMPLED_ROWS, Row, filled, is_number
from auditkit.data.reading.numbers import MISSING_MARKERS, read_numbers
from auditkit.data.reading.raw import BLANKS, Cells, RawTable, all_match, trimmed
from auditkit.data.sample import Array
from auditkit.errors import listing

_TOTAL = re.compile(r"(?:grand )?totals?:?|sum:?|summe|gesamt", re.IGNORECASE)
_VALUE_WORDS = {*MISSING_MARKERS, "inf", "infinity"}


def fill(table: RawTable, header: Row, columns: list[Cells]) -> None:
    """Give the table its named columns, noting whatever is left out."""
    names = [name.strip(BLANKS) for name in header]
    if names != header:
        table.note("Removed the spaces around column names.")
    for left_out in (_empty_rows, _repeated_headers, _units_row, _totals_row):
        if len(columns[0]) and len(positions := left_out(names, columns, table)):
            kept = np.ones(len(columns[0]), dtype=bool)
            kept[positions] = False
            columns = [cells.filter(kept) for cells in columns]
    for at, (name, cells) in enumerate(zip(names, columns, strict=True)):
        if not name and trimmed(cells).null_count == len(cells):
            table.note("Skipped the columns that have neither a name nor values.")
        elif not name and at == 0 and len(columns) > 1 and _is_row_index(cells):
            table.note("Skipped the first column, an unnamed row index. Name it to keep it.")
        else:
            table.order.append(name or f"Unnamed: {at}")
            table.cells[table.order[-1]] = cells
            if not name:
                table.note("Columns without a name are called {columns}.", table.order[-1])
    check_names(table.order, table.name)


def _is_row_index(cells: Cells) -> bool:
    # An index may repeat, as after concatenating frames, but a column of codes repeats far more.
    return (
        not cells.null_count
        and all_match(cells, r" *(?:0|[1-9]\d{0,9}) *")
        and 2 * pc.count_distinct(cells).as_py() >= len(cells)
    )


def _rows_equal_to(row: Row, columns: list[Cells]) -> Array:
    positions = None
    for text, cells in zip(row, columns, strict=True):
        candidates = cells if positions is None else cells.take(positions)
        equal = pc.fill_null(pc.equal(pc.utf8_trim(candidates, BLANKS), text), not text)
        found = np.flatnonzero(equal.to_numpy(zero_copy_only=False))
        positions = found if positions is None else positions[found]
        if not positions.size:
            break
    return np.asarray(positions)


def _row(columns: list[Cells], at: int) -> Row:
    return [(cells[at].as_py() or "").strip(BLANKS) for cells in columns]


def _empty_rows(names: Row, columns: list[Cells], table: RawTable) -> Array:
    positions = _rows_equal_to([""] * len(names), columns)
    if len(columns) == 1:
        # A lone column's empty cells are missing values, unless nothing follows them.
        last = np.arange(len(columns[0]) - len(positions), len(columns[0]))
        positions = positions[positions == last]
    if positions.size:
        table.note(f"Skipped the empty rows, {positions.size:,} of {len(columns[0]):,}.")
    return positions


def _repeated_headers(names: Row, columns: list[Cells], table: RawTable) -> Array:
    positions = _rows_equal_to(names, columns) if len(names) > 1 else np.empty(0, dtype=int)
    if positions.size:
        table.note(f"Skipped the rows that repeat the header, {positions.size:,} in all.")
    return positions


def _units_row(names: Row, columns: list[Cells], table: RawTable) -> list[int]:
    """A first row with nothing but words, each above a column of numbers."""
    if len(columns) < 2 or len(columns[0]) < 3:
        return []
    words = []
    for cells in columns:
        if word := _row([cells], 0)[0]:
            if word[0].isdigit() or is_number(word):
                return []
            below = filled([cell or "" for cell in cells[1:SAMPLED_ROWS].to_pylist()])
            if not below or not all(map(is_number, below)):
                return []
            words.append(word)
    # Among units, a dash stands for "none". The other markers, and infinity, are values.
    if all(word.lower().lstrip("+-") in _VALUE_WORDS for word in words):
        return []
    table.note(f"Skipped the row of units below the header: {listing(words)}.")
    return [0]


def _totals_row(names: Row, columns: list[Cells], table: RawTable) -> list[int]:
    last = len(columns[0]) - 1
    words = filled(_row(columns[:3], last))
    if last < 2 or not words or not _TOTAL.fullmatch(words[0]):
        return []
    if any(_ends_in_its_sum(trimmed(cells)) for cells in columns):
        table.note(f"Skipped the last row, {words[0]!r}, which sums the others.")
        return [last]
    table.note(f"The last row, {words[0]!r}, is kept as data. Remove it if it is a summary.")
    return []


def _ends_in_its_sum(cells: Cells) -> bool:
    for decimal in ".,":
        if (numbers := read_numbers(cells, decimal)) is not None:
            values = numbers.values.to_numpy()
            if values[-1] and math.isclose(np.nansum(values[:-1]), values[-1], rel_tol=1e-4):
                return True
    return False
