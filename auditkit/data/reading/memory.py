"""Tables that are already in memory. Their values and dtypes are kept exactly."""

import math
import sys
from collections import Counter
from collections.abc import Iterable, Mapping
from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa

from auditkit.data.limits import MOST_COLUMNS, MOST_SPARSE_CELLS
from auditkit.data.partitions.cluster import is_dask
from auditkit.errors import InputError, listing

Layout = Literal["frame", "array", "sparse"]


def check_width(columns: int, name: str) -> None:
    if columns > MOST_COLUMNS:
        raise InputError(
            f"{name} has {columns:,} columns, over the limit of {MOST_COLUMNS:,}. "
            "Keep the columns that the audit needs, and check that each row is on its own line."
        )


def check_names(names: Iterable[str], name: str) -> None:
    repeated = [column for column, count in Counter(names).items() if count > 1]
    if repeated:
        raise InputError(
            f"{name} has more than one column named {listing(repeated)}. "
            "Give each column its own name."
        )


def is_text(series: pd.Series) -> bool:
    values = series.cat.categories if series.dtype == "category" else series
    return bool(pd.api.types.infer_dtype(values) == "string")


def as_frame(source: Any, name: str) -> tuple[pd.DataFrame, Layout]:
    """Copy a table, keeping its index, and say in what form a model would expect it."""
    shape: tuple[int, ...] = getattr(source, "shape", ())
    if _is_sparse(source):
        _check_sparse_size(shape, name)
    elif len(shape) == 2:
        check_width(shape[1], name)
    frame, layout = _converted(source, name)
    frame.columns = [str(column) for column in frame.columns]
    check_names(frame.columns, name)
    return frame, layout


def with_target(frame: pd.DataFrame, y: Any, target: str, name: str) -> pd.DataFrame:
    """Add the y of an (X, y) pair to its X."""
    if isinstance(y, pd.DataFrame) and y.shape[1] == 1:
        y = y.iloc[:, 0]
    if not isinstance(y, pd.Series | pd.Categorical):
        y = np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)
        y = y[:, 0] if y.ndim == 2 and y.shape[1] == 1 else y
        if y.ndim != 1:
            raise InputError(f"The y of {name} has shape {y.shape}. Pass one label per row.")
        y = pd.Series(y).infer_objects().array
    if len(y) != len(frame):
        raise InputError(
            f"{name} has {len(frame):,} rows but {len(y):,} labels. "
            "Pass one label per row, in the same order."
        )
    return frame.assign(**{target: y.array if isinstance(y, pd.Series) else y})


def check_alignment(x: Any, y: Any, name: str) -> None:
    indexed = all(isinstance(part, pd.DataFrame | pd.Series) for part in (x, y))
    if indexed and len(x) == len(y) and not x.index.equals(y.index):
        raise InputError(
            f"X and y of {name} have different indexes, so their rows may not correspond. "
            "Pass y.loc[X.index] to match them by index, or y.to_numpy() to match them by position."
        )


def _converted(source: Any, name: str) -> tuple[pd.DataFrame, Layout]:
    if isinstance(source, pd.DataFrame | pd.Series):
        return pd.DataFrame(source).copy(), "frame"
    if _is_sparse(source):
        return _from_array(source.toarray(), name), "sparse"
    if hasattr(source, "collect") and hasattr(source, "collect_schema"):
        source = source.collect()
    if is_dask(source):
        return pd.DataFrame(source.compute()), "frame"
    try:
        if hasattr(source, "__arrow_c_stream__"):
            table = source.to_arrow() if hasattr(source, "to_arrow") else source
            return pa.table(table).to_pandas(date_as_object=False).copy(), "frame"
        if isinstance(source, Mapping) or _is_records(source):
            return pd.DataFrame(source).copy(), "frame"
        if isinstance(source, np.ndarray | list):
            return _from_array(source, name), "array"
    except InputError:
        raise
    except (ValueError, TypeError, pa.ArrowException) as error:
        raise InputError(f"{name} cannot be used as a table: {error}") from error
    raise InputError(
        f"{name} is a {type(source).__name__}. Pass a path, a pandas, polars or Arrow table, "
        "a NumPy array, a sparse matrix, or an (X, y) pair."
    )


def _is_sparse(source: Any) -> bool:
    # A sparse matrix can exist only if SciPy was imported, which is too slow to do on spec.
    sparse = sys.modules.get("scipy.sparse")
    return sparse is not None and bool(sparse.issparse(source))


def _check_sparse_size(shape: tuple[int, ...], name: str) -> None:
    """It is made dense, as the checks read every cell, zero or not."""
    if math.prod(shape[1:]) > MOST_COLUMNS or math.prod(shape) > MOST_SPARSE_CELLS:
        raise InputError(
            f"{name} is a sparse matrix of shape {shape}, over the limit of {MOST_COLUMNS:,} "
            f"columns or {MOST_SPARSE_CELLS:,} cells. Pass the columns or the text= that it was "
            "made from, with the whole pipeline as the model; or a table of labels and scores."
        )


def _is_records(source: Any) -> bool:
    if isinstance(source, np.ndarray):
        return source.dtype.names is not None
    return isinstance(source, list) and bool(source) and isinstance(source[0], Mapping)


def _from_array(source: Any, name: str) -> pd.DataFrame:
    dimensions = np.asarray(source, dtype=object if isinstance(source, list) else None).ndim
    if dimensions not in (1, 2):
        raise InputError(
            f"{name} is an array of {dimensions} dimensions. Reshape it to rows by columns."
        )
    frame = pd.DataFrame(source, copy=True)
    return frame.set_axis([f"x{at}" for at in range(frame.shape[1])], axis=1)
