"""Predictions kept in a file of their own."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from auditkit.errors import InputError, listing, suggestion


def join_predictions(
    table: pd.DataFrame, predictions: pd.DataFrame, key: str | Sequence[str]
) -> tuple[pd.DataFrame, tuple[str, ...]]:
    """Add the columns of `predictions` to `table`, in the table's row order, and say so.

    Each key must occur exactly once on each side. A column that both sides have must agree.
    """
    names = [key] if isinstance(key, str) else list(key)
    ours, theirs = _keys(table, names, "table"), _keys(predictions, names, "predictions")
    positions = theirs.get_indexer(ours)
    unmatched = [
        f"{len(keys):,} of {total:,} {what}: {listing(keys.tolist())}."
        for keys, total, what in (
            (ours[positions < 0], len(ours), "rows of the table have no prediction"),
            (theirs[~theirs.isin(ours)], len(theirs), "predictions match no row of the table"),
        )
        if len(keys)
    ]
    if unmatched:
        raise InputError(
            f"Joining on {listing(names)}, {' '.join(unmatched)} "
            "Give both the same keys, spelled the same way."
        )
    joined = table.reset_index(drop=True)
    aligned = predictions.drop(columns=names).iloc[positions].reset_index(drop=True)
    shared = [name for name in aligned.columns if name in joined.columns]
    for name in shared:
        _require_agreement(joined[name], aligned[name], ours)
    added = aligned.drop(columns=shared)
    if added.columns.empty:
        raise InputError("The predictions have no column that the table lacks. Check the file.")
    note = f"Joined {listing(added.columns)} to all {len(joined):,} rows on {listing(names)}."
    return pd.concat([joined, added], axis=1), (note,)


def _keys(frame: pd.DataFrame, names: list[str], side: str) -> pd.Index:
    for name in names:
        if name not in frame.columns:
            raise InputError(
                f"The key {name!r} is not a column of the {side}. {suggestion(name, frame.columns)}"
            )
    missing = np.flatnonzero(frame[names].isna().any(axis=1))
    if missing.size:
        raise InputError(
            f"{missing.size:,} of {len(frame):,} rows of the {side} have no {listing(names)}, "
            f"the first at position {missing[0]}. Give every row a key."
        )
    keys = frame[names].set_index(names).index
    try:
        repeated = keys[keys.duplicated()].unique()
    except TypeError:
        raise InputError(
            f"The key {listing(names)} of the {side} holds lists. Use a column of plain values."
        ) from None
    if len(repeated):
        raise InputError(
            f"{len(repeated):,} of the keys in the {side} are repeated: "
            f"{listing(repeated.tolist())}. Remove the repeats, or join on a key that is unique."
        )
    return keys


def _require_agreement(ours: pd.Series, theirs: pd.Series, keys: pd.Index) -> None:
    left, right = (side.to_numpy(dtype=object, na_value=None) for side in (ours, theirs))
    differing = keys[[not np.array_equal(a, b) for a, b in zip(left, right, strict=True)]]
    if len(differing):
        raise InputError(
            f"The table and the predictions both have a column {ours.name!r}, and it differs in "
            f"{len(differing):,} of {len(keys):,} rows, at the keys {listing(differing.tolist())}. "
            "Remove or rename one of the two."
        )
