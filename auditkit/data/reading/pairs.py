"""Tables that are passed as `(X, y)`."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from auditkit.data.columns import in_native_order
from auditkit.errors import InputError


def check_alignment(x: Any, y: Any, name: str) -> None:
    indexed = all(isinstance(part, pd.DataFrame | pd.Series) for part in (x, y))
    if indexed and len(x) == len(y) and not x.index.equals(y.index):
        raise InputError(
            f"X and y of {name} have different indexes, so their rows may not correspond. "
            "Pass y.loc[X.index] to match them by index, or y.to_numpy() to match them by position."
        )


def target_name(ys: Mapping[str, Any], frames: Mapping[str, pd.DataFrame]) -> str:
    """A name for the column of labels that none of their tables has yet: their own, if it can."""
    names = (getattr(y, "name", None) for y in ys.values())
    target = next((name for name in names if name and isinstance(name, str)), "target")
    while any(target in frames[role].columns for role in ys):
        target += "_"
    return target


def with_target(frame: pd.DataFrame, y: Any, target: str, name: str) -> pd.DataFrame:
    """Add the y of an (X, y) pair to its X."""
    if isinstance(y, pd.DataFrame) and y.shape[1] == 1:
        y = y.iloc[:, 0]
    if not isinstance(y, pd.Series | pd.Categorical):
        y = np.asarray(y, dtype=object if isinstance(y, list | tuple) else None)
        y = y[:, 0] if y.ndim == 2 and y.shape[1] == 1 else y
        if y.ndim != 1:
            raise InputError(f"The y of {name} has shape {y.shape}. Pass one label per row.")
        y = pd.Series(y).infer_objects()
    if len(y) != len(frame):
        raise InputError(
            f"{name} has {len(frame):,} rows but {len(y):,} labels. "
            "Pass one label per row, in the same order."
        )
    return frame.assign(**{target: in_native_order(y).array if isinstance(y, pd.Series) else y})
