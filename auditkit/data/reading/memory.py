"""Tables that are already in memory. Their values and dtypes are kept, but for byte order."""

import math
import sys
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from auditkit.data.columns import all_in_native_order
from auditkit.data.layouts import Layout
from auditkit.data.limits import MOST_COLUMNS, MOST_SPARSE_CELLS
from auditkit.data.partitions.cluster import is_dask
from auditkit.data.reading.guards import check_names, check_width
from auditkit.errors import InputError

_COPIES_ON_WRITE = int(pd.__version__.partition(".")[0]) >= 3
# A real copy also joins the columns into blocks. With more apart than this, pandas is slow.
_MOST_SHARED = 50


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
    return all_in_native_order(frame), layout


def _converted(source: Any, name: str) -> tuple[pd.DataFrame, Layout]:
    if isinstance(source, pd.DataFrame | pd.Series):
        frame = pd.DataFrame(source)
        return frame.copy(deep=not _COPIES_ON_WRITE or frame.shape[1] > _MOST_SHARED), "frame"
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
