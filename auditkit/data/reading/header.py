"""Which of the first rows of a sheet or a text file names the columns."""

import re
from collections import Counter

from auditkit.data.reading.raw import BLANKS, RawTable, excerpt
from auditkit.errors import InputError, listing

Row = list[str]

SAMPLED_ROWS = 200
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*(?:[eE][-+]?\d+)?%?")


def filled(row: Row) -> Row:
    return [text for cell in row if (text := cell.strip(BLANKS))]


def is_number(cell: str) -> bool:
    return bool(_NUMBER.fullmatch(cell.strip(BLANKS)))


def find_header(
    rows: list[Row], lines: list[int], header_line: int | None, table: RawTable
) -> tuple[Row, int]:
    """The column names, and the position of the row after them. `lines` numbers the rows."""
    used = [at for at, row in enumerate(rows) if filled(row)]
    if not used:
        raise InputError(
            f"{table.name} is empty, or starts with no readable row. "
            "It needs a line of column names and at least one row."
        )
    if header_line == 0:
        return [f"x{at}" for at in range(len(rows[used[0]]))], used[0]
    if header_line is not None:
        header = next((at for at in used if lines[at] == header_line), None)
        if header is None:
            raise InputError(
                f"{table.name} has no column names on line {header_line}. Correct header_line."
            )
        return rows[header], header + 1
    header = _below_titles(rows, used)
    if _is_data(rows[header]):
        raise InputError(
            f"{table.name}: line {lines[header]} holds {listing(filled(rows[header]), most=4)}, "
            f"which look like data and not like column names. Pass header_line={lines[header]} "
            "if they are names, or header_line=0 if the file has none."
        )
    if header != used[0]:
        table.note(
            f"The column names are on line {lines[header]}; what is above, from "
            f"{excerpt(filled(rows[used[0]])[0])!r} on, is skipped. Pass header_line if not."
        )
    return rows[header], header + 1


def _below_titles(rows: list[Row], used: list[int]) -> int:
    _, width = max((count, width) for width, count in Counter(len(rows[at]) for at in used).items())
    fullest = max(len(filled(rows[at])) for at in used if len(rows[at]) == width)

    def is_title(row: Row) -> bool:
        cells = filled(row)
        if len(row) != width:
            is_remark = cells[0].startswith("#") or cells[0].endswith(":")
            # One name too few is a fault to report, and not a title to skip.
            return is_remark or len(cells) < max(2, fullest - 1)
        unnamed_index = not row[0].strip() and len(cells) == fullest - 1
        return 3 * len(cells) <= 2 * fullest and not unnamed_index

    header = next(at for at in used if not is_title(rows[at]))
    above = used[: used.index(header)]
    if above and above[-1] == header - 1 and any(map(is_number, rows[header])):
        # This row is data, so the one above is a header that leaves some columns unnamed.
        return header - 1 if len(filled(rows[header - 1])) > 1 or len(above) == 1 else header
    return header


def _is_data(row: Row) -> bool:
    """Numbers are names only if they count upward, as positions, classes and years do."""
    numbers = [cell for cell in filled(row) if is_number(cell)]
    if not all(cell.isdecimal() and len(cell) < 10 for cell in numbers):
        return True
    counted = list(map(int, numbers))
    return counted != sorted(set(counted))
