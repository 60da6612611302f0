"""Tell a file's format from its content, and read it as far as its cells."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from auditkit.data.read_options import ReadOptions
from auditkit.data.reading.columnar import FEATHER_SIGNATURE, PARQUET_SIGNATURE, read_columnar
from auditkit.data.reading.decoding import as_utf8
from auditkit.data.reading.delimited import read_delimited
from auditkit.data.reading.excel import read_excel
from auditkit.data.reading.raw import RawTable
from auditkit.data.reading.records import JSON_START, read_records
from auditkit.data.reading.sources import is_folder, is_glob
from auditkit.data.reading.streams import ZIP_SIGNATURE, read_bytes
from auditkit.errors import InputError

_UNREAD_FORMATS = {
    b"\xd0\xcf\x11\xe0": "an old .xls workbook, or one with a password",
    b"\x80\x04\x95": "a pickle, which can run code",
    b"\x80\x05\x95": "a pickle, which can run code",
    b"\x93NUMPY": "a NumPy file",
    b"SQLite format": "a database",
    b"%PDF": "a PDF",
    b"<!DOCTYPE": "a web page",
    b"<html": "a web page",
    b"<?xml": "XML",
    b"version https://git-lfs": "a Git LFS pointer, whose table has not been pulled",
}


def read_file(source: Any, name: str, options: ReadOptions, labels: Collection[str]) -> RawTable:
    table = RawTable(name)
    if is_folder(source) or is_glob(source):
        read_columnar(Path(source).expanduser(), options, labels, table)
        return table
    data = read_bytes(source, name)
    for signature, what in _UNREAD_FORMATS.items():
        if data.startswith(signature):
            raise InputError(f"{name} is {what}. Pass the table as CSV, Parquet or .xlsx.")
    if data.startswith((PARQUET_SIGNATURE, FEATHER_SIGNATURE)):
        read_columnar(data, options, labels, table)
    elif data.startswith(ZIP_SIGNATURE):
        read_excel(data, options, table)
    elif JSON_START.match(data := as_utf8(data, options.encoding, table)):
        read_records(data, table)
    else:
        read_delimited(data, options, table)
    table.check_cell_sizes()
    return table
