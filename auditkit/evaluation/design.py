"""Turn `train=`, `split=` and `cv=` into splits."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from auditkit.data.columns import cluster_codes, comparable
from auditkit.data.labels import Labels
from auditkit.data.roles import Roles
from auditkit.data.sample import Array
from auditkit.errors import InputError, listing
from auditkit.evaluation.splits import Split

ASSUMED_FOLDS = 5
_SIDES = {
    "train": ("train", "training"),
    "validation": ("validation", "valid", "val", "dev"),
    "test": ("test", "testing", "holdout"),
}


def rows_by_side(column: pd.Series) -> dict[str, Array]:
    """The positions of the train, validation and test rows that a split column marks."""
    rows = {side: np.flatnonzero(is_on_side(side, column)) for side in _SIDES}
    if not rows["test"].size:
        raise InputError(f"The split column {column.name!r} marks no row as 'test'. Mark some.")
    return rows


def is_on_side(side: str, column: pd.Series) -> Array:
    """Whether a split column marks each row as "train", as "validation" or as "test"."""
    coded, marks = pd.factorize(comparable(column), use_na_sentinel=False)
    spelled = pd.Index([str(mark).strip().casefold() for mark in marks])
    unknown = marks[~spelled.isin([name for names in _SIDES.values() for name in names])]
    if len(unknown):
        raise InputError(
            f"The split column {column.name!r} holds {listing(unknown.astype(str))}. "
            "Mark every row as 'train', 'validation' or 'test'."
        )
    return np.asarray(spelled.isin(_SIDES[side])[coded])


def makes_folds(cv: Any) -> bool:
    """Whether `cv` is a number of folds or a splitter, and not the positions of rows."""
    return isinstance(cv, int | np.integer) or hasattr(cv, "get_n_splits")


def cross_validation(
    cv: Any, table: pd.DataFrame, y: Array, labels: Labels, roles: Roles, seed: int
) -> tuple[Split, ...]:
    """The splits of a number of shuffled folds, a splitter, or (train, test) pairs."""
    grouping = roles.query or roles.entity
    groups = cluster_codes(table[grouping]) if grouping else None
    try:
        if isinstance(cv, int | np.integer):
            cv = _shuffled_folds(int(cv), labels, roles, seed)
        with warnings.catch_warnings():
            # Splitters warn of groups that they ignore and of classes too rare for every fold.
            warnings.simplefilter("ignore", UserWarning)
            pairs = list(cv.split(table, y, groups) if makes_folds(cv) else cv)
        positions = np.arange(len(table))
        splits = [Split(positions[a], positions[b], fold) for fold, (a, b) in enumerate(pairs)]
    except (TypeError, ValueError, IndexError) as error:
        raise InputError(
            f"These {len(table):,} rows cannot be cross-validated: {error} Pass more rows, or as "
            "cv= a number of folds or a splitter; a group splitter takes its groups from entity=."
        ) from error
    if not splits or not all(split.train.size and split.test.size for split in splits):
        raise InputError("cv gave no splits, or one with an empty side. Pass fewer folds.")
    return tuple(splits)


def _shuffled_folds(n_splits: int, labels: Labels, roles: Roles, seed: int) -> Any:
    from sklearn.model_selection import GroupKFold, KFold, StratifiedKFold

    kind = GroupKFold if roles.query else StratifiedKFold if labels.classes else KFold
    return kind(n_splits, shuffle=True, random_state=seed)
