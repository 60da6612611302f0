"""CSV and its relatives: find the separator and the header, and let Arrow parse the rest."""

import csv
import io
import re
from collections import Counter
from contextlib import suppress
from itertools import islice
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from auditkit.data.limits import MOST_LINE_BYTES
from auditkit.data.read_options import ReadOptions
from auditkit.data.reading.grid import fill
from auditkit.data.reading.guards import check_width, line_too_long
from auditkit.data.reading.header import SAMPLED_ROWS, Row, filled, find_header
from auditkit.data.reading.raw import BLANKS, Cells, RawTable, excerpt
from auditkit.errors import InputError

# In order of preference: commas are the likeliest to be there for another reason.
_SEPARATORS = "\t;|,"
_SEPARATOR_LINE = re.compile(rb'"?sep=([^"\n\x80-\xff])"?[,;\t]*(?=\n)', re.IGNORECASE)
_SAMPLED_BYTES = 2**20


def read_delimited(data: bytes, options: ReadOptions, table: RawTable) -> None:
    separator = options.separator
    # The line leaves its line end behind, so that messages count lines as the file does.
    if declared := _SEPARATOR_LINE.match(data):
        data, separator = data[declared.end() :], separator or declared[1].decode()
    if not data.endswith(b"\n"):
        data += b"\n"
    table.separator = separator = separator or _guess_separator(_head(data, table), table)
    data = _without_padding(data, separator)
    quoted = _uses_quotes(data, separator, table)

    rows, starts = _sample(_head(data, table), separator, quoted, options.header_line or 0)
    check_width(max(map(len, rows), default=0), table.name)
    names, body = find_header(rows, starts, options.header_line, table)
    width = _width(names, rows[body:])
    start = 0
    for _ in range(starts[body] - 1):
        start = data.index(b"\n", start) + 1
    columns = _parse(data, start, width, quoted, table)
    fill(table, (names + [""] * width)[:width], columns)


def _head(data: bytes, table: RawTable) -> str:
    end = data.find(b"\n", min(_SAMPLED_BYTES, len(data) - 1))
    if end > _SAMPLED_BYTES + MOST_LINE_BYTES:
        raise line_too_long(table.name)
    return data[: end + 1].decode()


def _sample(head: str, separator: str, quoted: bool, more: int = 0) -> tuple[list[Row], list[int]]:
    """The first rows, and the line on which each starts, followed by the line after the last."""
    reader = csv.reader(
        io.StringIO(head),
        delimiter=separator,
        quoting=csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE,
    )
    rows, starts = [], [1]
    # The sample ends at a cell longer than the csv module takes; Arrow has no such bound.
    with suppress(csv.Error):
        for row in islice(reader, SAMPLED_ROWS + more):
            rows.append(row)
            starts.append(reader.line_num + 1)
    return rows, starts


def _guess_separator(head: str, table: RawTable) -> str:
    def fit(separator: str) -> tuple[int, int]:
        """How many rows agree on a width of several cells, and on which."""
        rows, _ = _sample(_without_padding(head.encode(), separator).decode(), separator, True)
        widths = Counter(len(row) for row in rows if filled(row))
        count, width = max(((n, width) for width, n in widths.items()), default=(0, 0))
        return (count, width) if width > 1 else (0, 0)

    fits = {separator: fit(separator) for separator in _SEPARATORS if separator in head}
    separator = max(fits, key=fits.__getitem__, default=",")
    if not any(fits.get(separator, ())):
        table.note("Found no separator. Pass separator if there are several columns.")
        return ","
    if separator in ";|":
        table.note(f"Cells are separated by {separator!r}.")
    return separator


def _without_padding(data: bytes, separator: str) -> bytes:
    """Remove the spaces that Arrow would take for cells, or that would hide an opening quote."""
    quoted_cell = rb'("(?:[^"]++|"")*+")'
    if separator == " ":
        return re.sub(rb"(?m)%b|^ +| +$| +(?= )" % quoted_cell, rb"\1", data)
    if b'"' in data and f'{separator} "'.encode() in data:
        mark = re.escape(separator).encode()
        return re.sub(rb"(?<![^%b\n]) *%b" % (mark, quoted_cell), rb"\1", data)
    return data


def _uses_quotes(data: bytes, separator: str, table: RawTable) -> bool:
    """Whether quotes enclose cells. One left open would swallow rows without a parse error."""
    if b'"' not in data:
        return False
    end = rf"\x{ord(separator):02x}\n"
    sound = rf'^(?:(?:"(?:[^"]|"")*" *|[^"{end}][^{end}]*)?[{end}])*'
    whole = pa.array([data], pa.large_binary())
    if pc.match_substring_regex(whole, f"{sound}$")[0].as_py():
        return True
    rest = pc.replace_substring_regex(whole, sound, "", max_replacements=1)
    line = data.count(b"\n", 0, len(data) - pc.binary_length(rest)[0].as_py()) + 1
    if separator == "\t" and b'"' not in data[: data.index(b"\n")]:
        table.note(f"Quote marks are kept as text, because that on line {line:,} encloses no cell.")
        return False
    raise InputError(
        f"{table.name}: a quote opens a cell on line {line:,} and does not close it. "
        'Close it, and write any quote inside a cell twice ("").'
    )


def _width(names: Row, rows: list[Row]) -> int:
    """The header's width, or the rows' if only separators at the end of a line set them apart."""
    row = next(filter(filled, rows), names)
    shared = min(len(names), len(row))
    return len(names) if filled(names[shared:] + row[shared:]) else len(row)


def _parse(data: bytes, start: int, width: int, quoted: bool, table: RawTable) -> list[Cells]:
    ragged = []

    def on_ragged(row: Any) -> str:
        if not row.text.strip(f"{BLANKS}{table.separator}"):
            return "skip"
        ragged.append(row)
        return "error"

    keys = [str(at) for at in range(width)]
    if start == len(data):
        return [pa.chunked_array([], pa.large_string()) for _ in keys]
    try:
        parsed = pyarrow.csv.read_csv(
            pa.BufferReader(pa.py_buffer(data)[start:]),
            pyarrow.csv.ReadOptions(
                column_names=keys, block_size=MOST_LINE_BYTES, use_threads=False
            ),
            pyarrow.csv.ParseOptions(
                delimiter=table.separator,
                quote_char='"' if quoted else False,
                newlines_in_values=quoted,
                # In a lone column, an empty line is a missing value.
                ignore_empty_lines=width > 1,
                invalid_row_handler=on_ragged,
            ),
            pyarrow.csv.ConvertOptions(
                column_types=dict.fromkeys(keys, pa.large_string()),
                null_values=[""],
                strings_can_be_null=True,
                check_utf8=False,
            ),
        )
    except pa.ArrowInvalid as error:
        if not ragged:
            raise line_too_long(table.name) from error
        row = ragged[0]
        line = data.count(b"\n", 0, data.find(f"\n{row.text}\n".encode(), max(start - 1, 0)) + 1)
        raise InputError(
            f"{table.name}: the header has {width:,} cells but line {line + 1:,} has "
            f"{row.actual_columns:,}: {excerpt(row.text)!r}. Correct that line, quoting any cell "
            f"that holds {table.separator!r}, or pass separator or header_line."
        ) from None
    return list(parsed.columns)
