"""`read_table`: one file, read as an audit reads it."""

import os
import warnings
from collections.abc import Sequence
from typing import IO, Any

import pandas as pd

from auditkit.data.read_options import ReadOptions
from auditkit.data.reading.tables import read_tables


def read_table(
    path: str | os.PathLike[str] | IO[Any],
    *,
    separator: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    date_order: str | None = None,
    header_line: int | None = None,
    sheet: str | None = None,
    missing: Sequence[str] = (),
    text_columns: Sequence[str] = (),
) -> pd.DataFrame:
    """Read a table as an audit reads it.

    Whatever had to be assumed is stated in one `UserWarning`.

    Parameters
    ----------
    path
        A CSV, TSV, Parquet, Feather, JSON Lines or .xlsx file, which may be compressed; a folder
        of Parquet files; an open file; or "-" for standard input.
    separator
        The character between cells, or "tab".
    decimal
        The decimal mark, "." or ",".
    encoding
        The text encoding, such as "cp1251".
    date_order
        "dmy", "mdy" or "ymd": how to read a date such as 03/04/2024.
    header_line
        The line or sheet row, counted from 1, that names the columns; 0 if none does.
    sheet
        The name of a workbook's sheet.
    missing
        Cell values that mean missing in every column, such as "-999".
    text_columns
        Columns to keep as they are written.

    Returns
    -------
    pandas.DataFrame

    Raises
    ------
    InputError
        If the file is damaged, ambiguous or over a limit. The message names the fix.

    Examples
    --------
    >>> import io
    >>> read_table(io.StringIO("id;score\\n007;0,5\\n"), separator=";").to_dict("list")
    {'id': ['007'], 'score': [0.5]}
    """
    options = ReadOptions(
        separator=separator,
        decimal=decimal,
        encoding=encoding,
        date_order=date_order,
        header_line=header_line,
        sheet=sheet,
        missing=missing,
        text_columns=text_columns,
    )
    tables = read_tables({"table": path}, options)
    if tables.notes:
        warnings.warn("\n".join(tables.notes), stacklevel=2)
    return tables.frames["table"]
