"""Code for `audit_procedure`, which takes one step before its split or, when clean, after it."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import auditkit as ak

# The procedures are plain NumPy, since each is run dozens of times.
_ROWS = 240


def _held_out_auc(scores: np.ndarray, y: np.ndarray) -> float:
    return ak.metrics.roc_auc(y[1::2], scores[1::2])


def _neighbours_auc(X: np.ndarray, y: np.ndarray, train: np.ndarray, test: np.ndarray) -> float:
    distances = ((X[test, None] - X[train]) ** 2).sum(axis=2)
    return ak.metrics.roc_auc(y[test], y[train][distances.argsort(axis=1)[:, :3]].mean(axis=1))


def selection(X: np.ndarray, y: np.ndarray, *, flawed: bool) -> float:
    seen = slice(None, None, 1 if flawed else 2)
    kept = np.argsort(-abs((y[seen] - y[seen].mean()) @ X[seen]))[:10]
    return _held_out_auc(X[:, kept] @ ((y[::2] - y[::2].mean()) @ X[::2, kept]), y)


def encoding(X: np.ndarray, y: np.ndarray, *, flawed: bool) -> float:
    seen, level = slice(None, None, 1 if flawed else 2), X[:, 1].argsort() % 30
    totals, sizes = (np.bincount(level[seen], w, 30) for w in (y[seen], None))
    return _held_out_auc(((totals + 5 * y[seen].mean()) / (sizes + 5))[level], y)


def oversampling(X: np.ndarray, y: np.ndarray, *, flawed: bool) -> float:
    rows = np.arange(len(y))
    if flawed:
        rows = np.repeat(rows, 1 + y)
        return _neighbours_auc(X[:, :5], y, rows[::2], rows[1::2])
    return _neighbours_auc(X[:, :5], y, np.repeat(rows[::2], 1 + y[::2]), rows[1::2])


def tuning(X: np.ndarray, y: np.ndarray, *, flawed: bool) -> float:
    seen = slice(int(flawed), None, 2)
    return _held_out_auc(X[:, np.argmax((y[seen] - y[seen].mean()) @ X[seen, :10])], y)


def entities(X: np.ndarray, y: np.ndarray, *, flawed: bool) -> float:
    rows = np.arange(len(y))
    is_test = rows % 2 == 1 if flawed else rows >= len(y) // 2
    return _neighbours_auc(X[:, :5], y, rows[~is_test], rows[is_test])


PROCEDURES: dict[str, Callable[..., float]] = {
    procedure.__name__: procedure
    for procedure in (selection, encoding, oversampling, tuning, entities)
}


def study(name: str, seed: int, *, flawed: bool) -> dict[str, Any]:
    """The keywords of `audit_procedure`, on rows whose first column has real signal."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(_ROWS, 200))
    y = (X[:, 0] + rng.logistic(size=_ROWS) > 0.5).astype(int)
    arguments = {"evaluate": partial(PROCEDURES[name], flawed=flawed), "seed": seed}
    if name != "entities":
        return arguments | {"X": X, "y": y}
    patient = np.arange(_ROWS) // 4
    visits = X[patient] + rng.normal(scale=0.1, size=X.shape)
    return arguments | {"X": visits, "y": y[patient], "entity": patient}
