"""Columns written after the outcome. In the clean twin they are written for unrelated rows."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from benchmarks.detection.world import (
    FEATURES,
    FRESH_ROWS,
    Case,
    fresh_score,
    graded,
    hold_out,
    is_high,
    population,
)

_SHIFT = {"weak": 0.6, "medium": 1.35, "strong": 2.8}
_RECORDED = {"weak": 0.15, "medium": 0.5, "strong": 0.9}
Columns = dict[str, np.ndarray]


def _noisy(rng: np.random.Generator, y: np.ndarray, strength: str) -> Columns:
    return {"z0": _SHIFT[strength] * graded(y) + rng.normal(size=len(y))}


def _redundant(rng: np.random.Generator, y: np.ndarray, strength: str) -> Columns:
    source = _noisy(rng, y, strength)["z0"]
    return {f"z{at}": source + rng.normal(scale=0.3, size=len(y)) for at in range(3)}


def _recorded(rng: np.random.Generator, y: np.ndarray, strength: str) -> np.ndarray:
    return (is_high(y) & (rng.random(len(y)) < _RECORDED[strength])).astype(int)


def _amount(rng: np.random.Generator, y: np.ndarray, strength: str) -> Columns:
    return {"z0": _recorded(rng, y, strength) * rng.lognormal(sigma=0.3, size=len(y))}


def _flags(rng: np.random.Generator, y: np.ndarray, strength: str) -> Columns:
    is_recorded, cause = _recorded(rng, y, strength), rng.integers(3, size=len(y))
    return {f"z{at}": is_recorded * (cause == at) for at in range(3)}


KINDS: dict[str, Callable[[np.random.Generator, np.ndarray, str], Columns]] = {
    "noisy": _noisy,
    "redundant": _redundant,
    "amount": _amount,
    "flags": _flags,
}


def generate(
    seed: int,
    *,
    flawed: bool,
    strength: str = "medium",
    rows: int = 3000,
    model: str = "linear",
    task: str = "binary",
    kind: str | None = None,
) -> Case:
    """`kind` is one of `KINDS`; by default the seeds take them in turn."""
    rng = np.random.default_rng(seed)
    table = population(rng, rows, task=task)
    y = table["y"].to_numpy()
    plant = KINDS[kind or list(KINDS)[seed % len(KINDS)]]
    leaks = pd.DataFrame(plant(rng, y if flawed else rng.permutation(y), strength))
    arguments = hold_out(rng, table.join(leaks), model)
    return Case(
        arguments,
        tuple(leaks.columns),
        lambda: fresh_score(arguments, population(rng, FRESH_ROWS, task=task), FEATURES),
    )
