"""Validation of a caller's arrays into a Sample."""

from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from auditkit.data.labels import Labels, complete, infer_labels
from auditkit.data.sample import Array, Sample, Task, Uses
from auditkit.data.vectors import amounts, check_aligned, column, finite_numbers, group_codes
from auditkit.errors import InputError, listing


def sample_from(
    y: Any,
    scores: Any,
    *,
    tasks: Sequence[Task] = ("binary", "multiclass", "regression"),
    uses: Uses | None = "scores",
    symmetric: bool = False,
    usual_threshold: float = 0.5,
    pos_label: object = None,
    classes: Sequence[object] | None = None,
    threshold: float | None = None,
    sample_weight: Any = None,
    counts: Any = None,
    entity: Any = None,
    query: Any = None,
    fold: Any = None,
    row: Any = None,
) -> Sample:
    """Check and copy labels, a model's output and what else is known of each row.

    The first four keywords describe the metric, and settle how `scores` is read: as predicted
    values, predicted labels, one score per row or one per class. A function whose `uses` is
    unknown gets the output as it was given, unless there is a threshold.
    """
    if isinstance(scores, Mapping):
        check_aligned({f"scores for {label!r}": part for label, part in scores.items()})
        scores = pd.DataFrame({label: column(part, "scores") for label, part in scores.items()})
    if y is None and "density" not in tasks:
        raise InputError("There are no labels. Pass one per row.")
    groups = {"entities": entity, "queries": query, "folds": fold, "rows": row}
    check_aligned(
        {"labels": y, "scores": scores, "weights": sample_weight, "counts": counts, **groups}
    )
    if threshold is not None and not (isinstance(threshold, Real) and threshold == threshold):
        raise InputError(f"The threshold is {threshold!r}. Pass a number.")
    about: dict[str, Any] = {name: group_codes(values, name) for name, values in groups.items()}
    about["weights"] = amounts(sample_weight, "weights", whole=False)
    about["counts"] = amounts(counts, "counts", whole=True)
    if y is None or tuple(tasks) == ("density",):
        values = finite_numbers(scores, "log-likelihoods")
        return Sample("density", np.zeros(len(values)), values, **about)
    if "ranking" in tasks and (query is not None or len(tasks) == 1):
        return _ranking(y, scores, about)
    target = complete(column(y, "labels"), "labels")
    is_class = pos_label is not None or classes is not None or _width(scores) > 1
    if "regression" in tasks and (len(tasks) == 1 or (not is_class and _is_quantity(target))):
        predicted = finite_numbers(scores, "predictions")
        return Sample(
            "regression", finite_numbers(target, "labels"), predictions=predicted, **about
        )
    if _width(scores) > 1:
        labels, output = _class_scores(target, scores, pos_label, classes, symmetric)
    else:
        output = column(scores, "predictions" if uses == "predictions" else "scores")
        named = _predicted_classes(target, output, pos_label, classes)
        if named and threshold is None and uses in ("predictions", None):
            labels = _classes(target, named, pos_label, symmetric or uses is None)
            encoded = labels.encode(output, "predictions")
            return Sample(
                labels.task, labels.encode(target), None, encoded, labels.classes, **about
            )
        labels, output = _classes(target, classes, pos_label), finite_numbers(output, "scores")
    predictions = _decided(labels, output, threshold, usual_threshold)
    kept = None if uses is None and threshold is not None else output
    return Sample(labels.task, labels.encode(target), kept, predictions, labels.classes, **about)


def _width(values: Any) -> int:
    if isinstance(values, list | tuple):
        return len(values[0]) if isinstance(values[0], list | tuple | np.ndarray) else 1
    shape: Sequence[int] = getattr(values, "shape", ())
    return int(shape[1]) if len(shape) == 2 else 1


def _is_quantity(target: pd.Series) -> bool:
    return infer_labels(target, may_choose_positive=True).task == "regression"


def _ranking(relevance: Any, scores: Any, about: dict[str, Any]) -> Sample:
    y = finite_numbers(relevance, "relevance grades")
    if y.min() < 0:
        raise InputError(f"The lowest relevance is {y.min():g}. Use 0 for what is not relevant.")
    if about["queries"] is None:
        about["queries"] = np.zeros(len(y), dtype=np.int64)
    given = column(scores, "scores")
    unretrieved = (given == -np.inf).to_numpy(bool, na_value=False)
    values = finite_numbers(given.mask(unretrieved, 0) if unretrieved.any() else given, "scores")
    return Sample("ranking", y, np.where(unretrieved, -np.inf, values), **about)


def _classes(
    target: pd.Series, named: Sequence[object] | None, pos_label: object, either_way: bool = False
) -> Labels:
    distinct = target.unique().tolist() if named is None else list(named)
    if len(distinct) > 2 and any(isinstance(label, float) and label % 1 > 0 for label in distinct):
        raise InputError(
            "The labels are quantities, but this metric needs classes. "
            "Use a regression metric such as 'mae', or turn the labels into classes."
        )
    task: Task | None = "multiclass" if len(distinct) > 2 else None
    return infer_labels(distinct, task=task, pos_label=pos_label, may_choose_positive=either_way)


def _predicted_classes(
    target: pd.Series, output: pd.Series, pos_label: object, classes: Sequence[object] | None
) -> list[object] | None:
    """All the classes, if the output is predicted labels rather than scores."""
    known = target.unique().tolist() if classes is None else list(classes)
    numeric = pd.api.types.is_numeric_dtype(output)
    if numeric and output.dtype.kind == "f" and ((output % 1 != 0) & ~output.isin(known)).any():
        return None
    position = Labels("multiclass", tuple(known)).position
    new = [label for label in output.dropna().unique().tolist() if position(label) is None]
    if classes is not None:
        return None if numeric and new else known
    if numeric and new and len(known) <= 2:
        # Beside two classes, several other whole numbers are grades or logits, not more classes.
        binary = pos_label is not None or min(new) < 0
        too_many = len(known) + len(new) > (2 if binary else 3)
        if too_many or not pd.api.types.is_numeric_dtype(target):
            return None
    return known + new


def _class_scores(
    target: pd.Series,
    scores: Any,
    pos_label: object,
    classes: Sequence[object] | None,
    symmetric: bool,
) -> tuple[Labels, Array]:
    table = np.asarray(scores, dtype=None if hasattr(scores, "shape") else object)
    if table.ndim != 2:
        raise InputError("The rows of scores differ in length. Pass one score per class in each.")
    if classes is None and hasattr(scores, "columns"):
        classes = list(scores.columns)
    if classes is None:
        classes = list(range(table.shape[1]))
        if not target.isin(classes).all():
            raise InputError(
                f"The scores have {len(classes)} unnamed columns, and the labels are "
                f"{listing(target.unique().tolist())}. Pass classes= in the order of the columns "
                "(a model's classes_), or scores as {class: column}."
            )
    classes = pd.Series(list(classes)).tolist()
    if len(set(classes)) != table.shape[1] or len(classes) != table.shape[1]:
        raise InputError(
            f"The scores have {table.shape[1]} columns, but the classes are {listing(classes)}. "
            "Name each column once."
        )
    labels = infer_labels(target, pos_label=pos_label, model_classes=classes)
    if labels.note and not symmetric:
        labels = _classes(target, classes, pos_label)  # Column order does not make a positive.
    columns = [finite_numbers(table[:, classes.index(label)], "scores") for label in labels.classes]
    return labels, columns[1] if labels.task == "binary" else np.column_stack(columns)


def _decided(labels: Labels, scores: Array, threshold: float | None, usual: float) -> Array | None:
    if labels.task == "multiclass":
        if scores.ndim == 1 or threshold is not None:
            raise InputError(
                f"There are {len(labels.classes)} classes, so one score or threshold cannot "
                "decide a row. Pass a column of scores per class, or reduce the labels to two."
            )
        highest: Array = scores.argmax(axis=1)
        return highest
    if threshold is None and scores.min() >= 0 and scores.max() <= 1:
        threshold = usual
    return None if threshold is None else (scores >= threshold).astype(np.int64)
