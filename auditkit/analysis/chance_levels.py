"""The best score that a model without skill can expect, by metric."""

from collections.abc import Callable

import numpy as np

from auditkit.data.sample import Array

# RMSE and average precision look better on few rows, so they are taken on a tenth of the rows.
_FOLDS = 10


def _shares(y: Array) -> Array:
    counts = np.bincount(y)
    shares: Array = counts[counts > 0] / len(y)
    return shares


def _average_precision(y: Array) -> float:
    """The mean over all rankings of a fold, which lies above the prevalence (Bestgen, 2015)."""
    shares = _shares(y)
    prevalences = np.array([y.mean()]) if y.max() == 1 else shares
    size = max(len(y) // _FOLDS, int(np.ceil(1 / prevalences.min())), 2)
    harmonic, hits = np.sum(1 / np.arange(1, size + 1)), prevalences * size
    return float(np.mean((hits - 1 + (size - hits) * harmonic / size) / (size - 1)))


def _rmse(y: Array) -> float:
    """The mean over folds, which lies below the whole. The labels must be in random order."""
    folds = np.array_split((y - y.mean()) ** 2, min(_FOLDS, len(y)))
    return float(np.mean([np.sqrt(fold.mean()) for fold in folds]))


def _f1(y: Array) -> float:
    """Two classes: that of flagging every row. More: the macro mean of guessing at their rates."""
    return float(2 * y.mean() / (1 + y.mean())) if y.max() == 1 else 1 / len(_shares(y))


# By these, every model without skill expects the chance level, and not only the best such model.
EXACT_CHANCE = ("roc_auc", "balanced_accuracy", "mcc")
CHANCE_LEVELS: dict[str, Callable[[Array], float]] = {
    "roc_auc": lambda y: 0.5,
    "average_precision": _average_precision,
    "accuracy": lambda y: float(_shares(y).max()),
    "balanced_accuracy": lambda y: 1 / len(_shares(y)),
    "f1": _f1,
    "f1(average='macro')": lambda y: 1 / len(_shares(y)),
    "mcc": lambda y: 0.0,
    "log_loss": lambda y: float(-_shares(y) @ np.log(_shares(y))),
    "brier": lambda y: float(1 - _shares(y) @ _shares(y)) / (2 if y.max() == 1 else 1),
    "r2": lambda y: 0.0,
    "mse": lambda y: float(y.var()),
    "rmse": _rmse,
    "mae": lambda y: float(abs(y - np.median(y)).mean()),
}
