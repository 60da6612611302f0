"""A model's output that is given as columns of the table."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from auditkit.data.labels import Labels
from auditkit.data.models import Output
from auditkit.data.roles import Roles
from auditkit.data.sample import Array, in_unit_range
from auditkit.data.sorting import as_slice
from auditkit.data.validation import finite_column
from auditkit.errors import InputError, listing


def given_output(table: pd.DataFrame, roles: Roles, labels: Labels, scored: Array) -> Output | None:
    """The scores and predictions in the table. Only the `scored` rows must have them."""
    if roles.scores is None and roles.predictions is None:
        return None
    if labels.task == "regression":
        column = roles.predictions or roles.scores
        if not isinstance(column, str):
            raise InputError("A regression has one column of predictions. Pass predictions=.")
        return Output(predictions=finite_column(table, "predictions", column, scored))
    predictions = None
    if roles.predictions is not None:
        values = table[roles.predictions]
        is_read = values.notna().to_numpy(copy=True)
        is_read[scored] = True
        rows = as_slice(np.flatnonzero(is_read))
        predictions = np.full(len(table), -1 if labels.classes else np.nan)
        predictions[rows] = labels.encode(values.iloc[rows], "predictions")
    if roles.scores is None:
        return Output(predictions=predictions)
    scores = _scores(table, roles.scores, labels, scored)
    return Output(scores, predictions, in_unit_range(scores[as_slice(scored)]))


def _scores(
    table: pd.DataFrame, columns: str | Mapping[object, str], labels: Labels, scored: Array
) -> Array:
    if isinstance(columns, str):
        if labels.task == "multiclass":
            raise InputError(
                f"There are {len(labels.classes)} classes but one column of scores. Pass scores "
                "as {class: column}, predictions= for labels, or task='regression' for a quantity."
            )
        # In a ranking, minus infinity marks an item that was not retrieved.
        return finite_column(
            table, "scores", columns, scored, allow_lowest=labels.task == "ranking"
        )
    by_position = {labels.position(label): column for label, column in columns.items()}
    wanted = [1] if labels.task == "binary" else range(len(labels.classes))
    if not labels.classes or None in by_position or any(at not in by_position for at in wanted):
        raise InputError(
            f"scores has columns for {listing(columns)}, but the classes are "
            f"{listing(labels.classes)}. Pass one column for each class."
        )
    names = [by_position[at] for at in wanted]
    scores = [finite_column(table, "scores", name, scored) for name in names]
    if labels.task == "binary":
        return scores[0]
    # Floats that pandas holds side by side need no copy.
    are_floats = all(table[name].dtype == np.float64 for name in names)
    return np.asarray(table[names] if are_floats else np.transpose(scores))
