"""Rows that hold equal values, and the keys that would hide them."""

import re
from collections.abc import Iterable

import numpy as np
import pandas as pd

from auditkit.data.columns import codes, is_numeric, is_temporal, numbers
from auditkit.data.sample import Array

_KEY_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|guid|key|idx)$|^index$|^unnamed: \d+$)|[a-z]I[dD]$")
_SERIAL = r"\S*\d\S*"
_FEWEST_FOR_A_KEY = 20
_TIES_EXPECTED_OF_A_QUANTITY = 10


def equal_rows(frame: pd.DataFrame) -> Array:
    """A code for each row, shared by rows with equal values. Missing equals missing."""
    return joint_codes((codes(column) for _, column in frame.items()), len(frame))


def joint_codes(columns: Iterable[Array], size: int) -> Array:
    """Codes of the combinations of codes. No hash is involved, so no match is accidental."""
    groups = np.zeros(size, dtype=np.int64)
    for coded in columns:
        groups, distinct = pd.factorize(groups * (coded.max(initial=0) + 2) + coded + 1)
        if len(distinct) == size:
            break
    return groups


def without_keys(frame: pd.DataFrame) -> pd.DataFrame:
    """The columns that describe a row rather than number it, or all if there are no others."""
    described = [name for name, column in frame.items() if not is_key(column)]
    return frame[described] if described else frame


def is_key(column: pd.Series) -> bool:
    """Whether the column numbers rows: by its name, or by never repeating a serial number."""
    size, distinct = len(column), codes(column).max(initial=-1) + 1
    if _KEY_NAME.search(str(column.name)):
        # Two tables may each number their rows from the start.
        return bool(2 * distinct >= size)
    if distinct < size or size < _FEWEST_FOR_A_KEY or is_temporal(column):
        return False
    if is_numeric(column):
        values = numbers(column)
        if not np.isfinite(values).all() or (values % 1).any():
            return False
        return bool(size**2 / (2 * float(np.ptp(values)) + 1) >= _TIES_EXPECTED_OF_A_QUANTITY)
    is_text = pd.api.types.infer_dtype(column) == "string"
    return is_text and bool(column.str.fullmatch(_SERIAL).all())
