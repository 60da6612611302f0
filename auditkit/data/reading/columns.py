"""Give each column one type in all the files that have it."""

from collections.abc import Callable, Collection, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from auditkit.data.read_options import ReadOptions
from auditkit.data.reading.numbers import exceeds_floats
from auditkit.data.reading.raw import RawTable, Reading
from auditkit.data.reading.readings import Column
from auditkit.data.reading.text import note_kept_text, note_lookalikes, unified_labels
from auditkit.errors import listing

_Shown = dict[RawTable, set[str]]


def type_columns(
    tables: Sequence[RawTable], options: ReadOptions, labels: Collection[str], text: Collection[str]
) -> None:
    """Move every column from its table's `cells` to its `typed`.

    `text` names the columns that are text in a table that came with its types.
    """
    groups: dict[str, list[Column]] = {}
    for table in tables:
        for name, cells in table.cells.items():
            column = Column(table, name, cells, options)
            if name in options.text_columns:
                table.typed[name] = column.without_declared(cells).to_pandas()
            else:
                groups.setdefault(name, []).append(column)
        table.cells = {}
    undecided = [column for name, group in groups.items() if name not in text for column in group]
    marks = _shown(tables, undecided, lambda column: column.shown_decimal)
    orders = _shown(tables, undecided, lambda column: column.shown_order)
    for name, group in groups.items():
        readings = None if name in text else _readings(group, marks, orders)
        if readings:
            for column, reading in zip(group, readings, strict=True):
                _keep(column, reading)
        else:
            _keep_text(group, is_label=name in labels)


def _shown(
    tables: Sequence[RawTable], columns: list[Column], convention: Callable[[Column], str | None]
) -> _Shown:
    """The conventions that each file's columns prove, or else those of the files saved like it."""
    own: _Shown = {table: set() for table in tables}
    for column in columns:
        if shown := convention(column):
            own[column.table].add(shown)
    return {
        table: own[table]
        or {shown for other in tables if other.separator == table.separator for shown in own[other]}
        for table in tables
    }


def _readings(group: list[Column], marks: _Shown, orders: _Shown) -> list[Reading] | None:
    """The first type that fits the column in every file."""
    if all(column.is_blank and not column.plain and column.markers for column in group):
        return None
    if all(column.numbers for column in group):
        return _one_dtype([column.as_numbers(marks[column.table]) for column in group])
    if all(column.booleans for column in group):
        return [column.booleans for column in group if column.booleans]
    if all(column.dates for column in group):
        return [dates for column in group if (dates := column.as_dates(orders[column.table]))]
    return None


def _one_dtype(candidates: list[Reading | None]) -> list[Reading] | None:
    """Integers if all are, and none is missing; else floats, unless that would round an id."""
    readings = [reading for reading in candidates if reading]
    if len(readings) < len(candidates):
        return None
    whole = [reading.values for reading in readings if reading.values.type == pa.int64()]
    if len(whole) == len(readings) and not any(values.null_count for values in whole):
        return readings
    if any(map(exceeds_floats, whole)):
        return None
    return [Reading(reading.values.cast(pa.float64()), reading.notes) for reading in readings]


def _keep(column: Column, reading: Reading) -> None:
    series = reading.values.to_pandas()
    if series.dtype == object:
        # Booleans with gaps, as pandas.read_csv has them.
        series = series.where(pd.notna(series), np.nan)
    column.table.typed[column.name] = series
    if not column.plain and column.markers:
        column.table.note(f"Read {listing(column.markers)} as missing in {{columns}}.", column.name)
    if column.is_blank:
        column.table.note("There are no values in {columns}.", column.name)
    for note in reading.notes:
        column.table.note(note, column.name)


def _keep_text(group: list[Column], is_label: bool) -> None:
    texts = unified_labels(group) if is_label else [column.text for column in group]
    for column, cells in zip(group, texts, strict=True):
        note_kept_text(column)
        if not is_label:
            note_lookalikes(column)
        column.table.typed[column.name] = cells.to_pandas()
