"""Parquet files that make one table: a folder, hive partitions included, or a glob."""

import io
import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from auditkit.data.reading.guards import check_names, check_width, refusing
from auditkit.data.reading.sources import is_glob, members
from auditkit.data.reading.widening import common_type
from auditkit.errors import InputError, listing

_SUFFIXES = (".parquet", ".parq", ".pq")
_HIVE_NULL = "__HIVE_DEFAULT_PARTITION__"
# pandas stores an unnamed index under this name, but only in the files where it is irregular.
_UNNAMED_INDEX = re.compile(r"__index_level_\d+__")
_BUFFER_BYTES = 2**20


def is_parquet(path: Path) -> bool:
    if path.suffix.lower() in _SUFFIXES:
        return True
    with path.open("rb") as file:
        return file.read(4) == b"PAR1"


@dataclass(frozen=True, eq=False)
class ParquetFile:
    """One file, read in the `schema` of all. `constants` are the values that its path holds."""

    path: Path
    name: str
    schema: pa.Schema
    constants: Mapping[str, pa.Array]
    group_rows: tuple[int, ...]

    def tables(
        self, groups: Sequence[int], columns: Sequence[str] | None, rows: int
    ) -> Iterator[pa.Table]:
        """These row groups, at most `rows` at a time."""
        import pyarrow.parquet as pq

        fields = [field for field in self.schema if columns is None or field.name in columns]
        schema = pa.schema(fields, self.schema.metadata)
        with _reading(self.name), pq.ParquetFile(self.path, buffer_size=_BUFFER_BYTES) as file:
            stored = [name for name in schema.names if name in file.schema_arrow.names]
            for batch in file.iter_batches(rows, groups, stored, use_threads=False):
                yield pa.table([self._column(batch, field) for field in fields], schema=schema)

    def _column(self, batch: pa.RecordBatch, field: pa.Field) -> pa.Array:
        if field.name in batch.schema.names:
            column = batch[field.name]
            if column.null_count < len(column):
                clash = f"The column {field.name!r} is {column.type} in {self.name}, and cannot be"
                with refusing(
                    (pa.ArrowException,), f"{clash} read as {field.type}", "Write it as one type."
                ):
                    return column.cast(field.type)
        elif field.name in self.constants:
            return self.constants[field.name].take(pa.repeat(0, len(batch)))
        return pa.nulls(len(batch), field.type)


@dataclass(frozen=True, eq=False)
class ParquetFiles:
    """What the footers say. `size` is about how many bytes the table takes in memory."""

    files: tuple[ParquetFile, ...]
    schema: pa.Schema
    size: int
    notes: tuple[str, ...]

    @property
    def rows(self) -> int:
        return sum(sum(file.group_rows) for file in self.files)

    def whole(self) -> pa.Table:
        parts = [
            part
            for file in self.files
            for part in file.tables(range(len(file.group_rows)), None, max(file.group_rows))
        ]
        return pa.concat_tables(parts) if parts else self.schema.empty_table()


def parquet_files(source: str | os.PathLike[str], name: str) -> ParquetFiles:
    """List the files, and find the one schema that fits them all."""
    import pyarrow.parquet as pq

    base, found = members(source)
    footers, others, notes = {}, [], []
    for path in found:
        with _reading(shown := path.relative_to(base).as_posix()):
            if is_parquet(path):
                footers[shown] = pq.read_metadata(path)
            else:
                others.append(shown)
    if not footers:
        what = "matches no Parquet file" if is_glob(source) else "is a folder without Parquet files"
        raise InputError(f"{name} {what}. Pass the path of a table.")
    if others:
        notes.append(f"Only Parquet files are read, and not {listing(others)}.")
    footers = {shown: footer for shown, footer in footers.items() if footer.num_rows} or footers
    schemas = {shown: footer.schema.to_arrow_schema() for shown, footer in footers.items()}
    for shown, schema in schemas.items():
        check_width(len(schema), shown)
        check_names(schema.names, shown)
    names = (column for schema in schemas.values() for column in schema.names)
    stored = dict.fromkeys(column for column in names if not _UNNAMED_INDEX.fullmatch(column))
    types = {column: common_type(column, schemas, footers) for column in stored}
    fields = [pa.field(column, kind) for column, (kind, _) in types.items()]
    notes += [note for _, note in types.values() if note]
    if partial := [c for c in stored if any(s.get_field_index(c) < 0 for s in schemas.values())]:
        notes.append(f"Some files lack {listing(partial)}, whose values are missing there.")
    hive = {key: values for key, values in _hive(list(footers)).items() if key not in stored}
    fields += [pa.field(key, values.type) for key, values in hive.items()]
    schema = pa.schema(fields, next(iter(schemas.values())).metadata)
    files = [
        ParquetFile(
            base / shown,
            shown,
            schema,
            {key: values.slice(at, 1) for key, values in hive.items()},
            tuple(footer.row_group(group).num_rows for group in range(footer.num_row_groups)),
        )
        for at, (shown, footer) in enumerate(footers.items())
        if footer.num_rows
    ]
    return ParquetFiles(tuple(files), schema, sum(map(size_of, footers.values())), tuple(notes))


def size_of(footer: Any) -> int:
    stored = sum(footer.row_group(at).total_byte_size for at in range(footer.num_row_groups))
    # Repeated values take no room in the file, and eight bytes each in memory.
    return int(max(stored, 8 * footer.num_rows * footer.num_columns))


def as_bytes(frame: Any) -> io.BytesIO:
    """A pandas table as an open Parquet file."""
    return io.BytesIO(frame.to_parquet(index=False))


def _hive(paths: Sequence[str]) -> dict[str, pa.Array]:
    """For each key of folders named key=value, its value for each file."""
    pairs = [dict(re.findall(r"([^/=]+)=([^/]*)/", path)) for path in paths]
    columns = {}
    for key in dict.fromkeys(key for each in pairs for key in each):
        written = [each.get(key, _HIVE_NULL) for each in pairs]
        values = pa.array([None if v == _HIVE_NULL else unquote(v) for v in written], pa.string())
        with suppress(pa.ArrowInvalid):
            values = values.cast(pa.int32())
        columns[unquote(key)] = values.dictionary_encode()
    return columns


def _reading(name: str) -> AbstractContextManager[None]:
    return refusing((OSError, pa.ArrowException), f"{name} cannot be read", "Export it again.")
