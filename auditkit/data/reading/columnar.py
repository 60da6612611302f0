"""Parquet and Feather, which bring their own types."""

from collections.abc import Collection
from pathlib import Path

import pandas as pd
import pyarrow as pa

from auditkit.data.read_options import ReadOptions
from auditkit.data.reading.guards import check_names, check_size, check_width, refusing
from auditkit.data.reading.memory import is_text
from auditkit.data.reading.numbers import exceeds_floats, plain_numbers
from auditkit.data.reading.parquet import parquet_files, size_of
from auditkit.data.reading.raw import RawTable, among, emptied

PARQUET_SIGNATURE = b"PAR1\x15"
FEATHER_SIGNATURE = b"ARROW1\0"
_DAMAGE = (KeyError, NotImplementedError, OSError, TypeError, ValueError)
_UNNAMED = (None, "__null_dask_index__")


def read_columnar(
    source: bytes | Path, options: ReadOptions, labels: Collection[str], table: RawTable
) -> None:
    """Read the bytes of a file, or a folder or glob of Parquet files."""
    with refusing(_DAMAGE, f"{table.name} cannot be read", "Export it again."):
        is_feather = isinstance(source, bytes) and source.startswith(FEATHER_SIGNATURE)
        stored = _feather(source, table.name) if is_feather else _parquet(source, table)
        check_names(stored.column_names, table.name)
        frame = _declared(stored, options, table).to_pandas(date_as_object=False)
    frame, had_index = _with_index_as_column(frame)
    if had_index:
        table.note("The stored index is read as a column.")
    for name, series in frame.items():
        table.order.append(str(name))
        table.typed[str(name)] = series
    # Stored text stays text, but labels are tidied as in any other file.
    for name in set(labels).intersection(table.typed):
        if table.typed[name].dtype != "category" and is_text(table.typed[name]):
            table.cells[name] = pa.chunked_array([pa.array(table.typed[name])])


def batch_as_frame(stored: pa.Table, options: ReadOptions) -> pd.DataFrame:
    """Some rows of a table that streams. Long integers stay integers, whichever batch has gaps."""
    declared = _declared(stored, options, RawTable(""))
    frame, _ = _with_index_as_column(declared.to_pandas(date_as_object=False))
    for before, after in zip(stored.schema, declared.schema, strict=True):
        is_long = pa.types.is_integer(before.type) and not pa.types.is_integer(after.type)
        if is_long and before.name in frame and before.name not in options.text_columns:
            whole = declared[before.name].cast(before.type)
            kind = pd.UInt64Dtype() if before.type == pa.uint64() else pd.Int64Dtype()
            frame[before.name] = whole.to_pandas(types_mapper={before.type: kind}.get)
    return frame


def _with_index_as_column(frame: pd.DataFrame) -> tuple[pd.DataFrame, bool]:
    named = [name for name in frame.index.names if name not in (*_UNNAMED, *frame.columns)]
    frame = (frame.reset_index(named) if named else frame).reset_index(drop=True)
    return frame.rename(columns=str), bool(named)


def _parquet(source: bytes | Path, table: RawTable) -> pa.Table:
    import pyarrow.parquet as pq

    if isinstance(source, Path):
        files = parquet_files(source, table.name)
        check_size(files.size, table.name)
        for note in files.notes:
            table.note(note)
        return files.whole()
    file = pq.ParquetFile(pa.py_buffer(source))
    check_width(file.metadata.num_columns, table.name)
    check_size(size_of(file.metadata), table.name)
    return file.read()


def _feather(source: bytes | Path, name: str) -> pa.Table:
    reader = pa.ipc.open_file(source)
    check_width(len(reader.schema), name)
    size = 0
    for at in range(reader.num_record_batches):
        size += reader.get_batch(at).nbytes
        check_size(size, name)
    return reader.read_all()


def _declared(stored: pa.Table, options: ReadOptions, table: RawTable) -> pa.Table:
    """With the declared text columns and missing values, and no number that pandas would spoil."""
    for at, (name, original) in enumerate(zip(stored.column_names, stored.columns, strict=True)):
        if pa.types.is_nested(original.type):
            continue
        column = original
        if pa.types.is_decimal(column.type):
            written = column.cast(pa.large_string())
            numbers = plain_numbers(written)
            column = numbers.values if numbers else written
        if options.missing:
            missing = among(column.cast(pa.large_string()), options.missing_spellings)
            column = emptied(column, missing)
        if name in options.text_columns:
            column = column.cast(pa.large_string())
        elif pa.types.is_integer(column.type) and column.null_count and exceeds_floats(column):
            column = column.cast(pa.large_string())
            table.note("Kept {columns} as text, to keep long numbers exact.", name)
        if column is not original:
            stored = stored.set_column(at, name, column)
    return stored
