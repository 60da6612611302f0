"""Turn a table of inputs into the argument that a model takes.

Each call returns a fresh copy, so a model that writes to its argument harms nothing.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import pandas as pd

from auditkit.data.sample import Array

Arrange = Callable[[pd.DataFrame], Any]
Layout = Literal["frame", "array", "sparse"]


@dataclass(frozen=True)
class Batched:
    """A layout for large inputs: `whole` to fit on, and a `batch` of `rows` to predict from."""

    whole: Arrange
    batch: Arrange
    rows: int

    def __call__(self, inputs: pd.DataFrame) -> Any:
        return self.whole(inputs)


def as_frame(inputs: pd.DataFrame) -> pd.DataFrame:
    return inputs.copy()


def as_numbered_frame(inputs: pd.DataFrame) -> pd.DataFrame:
    """Columns named "0", "1" and so on were named by integers before they became a table."""
    frame = inputs.copy()
    if _are_numbered(frame):
        frame.columns = frame.columns.astype(int)
    return frame


def as_positions(inputs: pd.DataFrame) -> Any:
    """An estimator that recorded no names was fitted on an array or on numbered columns."""
    return as_numbered_frame(inputs) if _are_numbered(inputs) else as_array(inputs)


def _are_numbered(inputs: pd.DataFrame) -> bool:
    return all(str(name).isdecimal() for name in inputs.columns)


def as_array(inputs: pd.DataFrame) -> Array:
    array: Array = inputs.to_numpy(copy=True)
    if array.dtype == object:
        numeric = all(map(pd.api.types.is_numeric_dtype, inputs.dtypes))
        array = inputs.to_numpy(float if numeric else object, copy=True, na_value=np.nan)
    return array


def as_sparse(inputs: pd.DataFrame) -> Any:
    from scipy.sparse import csr_matrix

    return csr_matrix(as_array(inputs))


_LAYOUTS: dict[Layout, Arrange] = {"frame": as_frame, "array": as_array, "sparse": as_sparse}


def arrangement(layout: Layout | Arrange) -> Arrange:
    return layout if callable(layout) else _LAYOUTS[layout]
