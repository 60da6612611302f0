"""How often are leaks in the procedure found, how well priced, and how often imagined?

python -m benchmarks.procedures [--seeds 20] [--only NAME ...]
"""

import argparse
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

import auditkit as ak
from benchmarks.corrected_scores import outcome
from benchmarks.detection.cases import generate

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
CASES: dict[str, tuple[str, dict[str, Any]]] = {
    "fitted on test rows": ("preprocessing-leak", {}),
    "best of 4 equals": ("holdout-reuse", {"strength": "weak"}),
    "best of 40 equals": ("holdout-reuse", {}),
    "best of 40 unequals": ("holdout-reuse", {"skill_spread": 0.3}),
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


def print_procedure(name: str, seeds: range) -> None:
    flawed, clean = (
        [ak.audit_procedure(**study(name, seed, flawed=is_flawed)).verdict for seed in seeds]
        for is_flawed in (True, False)
    )
    print(
        f"{name}: found {flawed.count('warn')}/{len(seeds)}; clean twin warned "
        f"{clean.count('warn')}, passed {clean.count('pass')}",
        flush=True,
    )


def print_case(name: str, seeds: range) -> None:
    check, options = CASES[name]
    flawed, clean = (
        pd.DataFrame(outcome(generate(check, s, flawed=f, **options), (check,)) for s in seeds)
        for f in (True, False)
    )
    print(
        f"{name}: true price {flawed['true price'].median():.3f}, found "
        f"{flawed['found'].sum()}/{len(seeds)}, median error {flawed['error'].abs().median():.3f}, "
        f"bias {flawed['error'].mean():+.3f}, covered {flawed['covered'].sum()}; clean twin warned "
        f"{clean['found'].sum()}",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seeds", type=int, default=20, help="how many seeds for each case")
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--only", nargs="+", choices=[*CASES, *PROCEDURES])
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    for name in options.only or [*CASES, *PROCEDURES]:
        (print_case if name in CASES else print_procedure)(name, seeds)


if __name__ == "__main__":
    main()
