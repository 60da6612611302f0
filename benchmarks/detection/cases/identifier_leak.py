"""A record number among the inputs. In the flawed case, the cases were mostly entered last."""

import numpy as np

from benchmarks.detection.world import (
    FEATURES,
    FRESH_ROWS,
    Case,
    fresh_score,
    graded,
    hold_out,
    population,
)

_SORTING = {"weak": 0.6, "medium": 1.35, "strong": 2.8}


def record_numbers(rng: np.random.Generator, grades: np.ndarray, strength: str) -> np.ndarray:
    entered = rng.normal(size=len(grades)) + _SORTING[strength] * grades
    return 10_000 + entered.argsort().argsort()


def generate(
    seed: int,
    *,
    flawed: bool,
    strength: str = "medium",
    rows: int = 3000,
    model: str = "linear",
    task: str = "binary",
) -> Case:
    rng = np.random.default_rng(seed)
    table = population(rng, rows, task=task)
    record = record_numbers(rng, graded(table["y"]) * flawed, strength)
    arguments = hold_out(rng, table.assign(record=record), model)
    return Case(
        arguments,
        ("record",),
        lambda: fresh_score(arguments, population(rng, FRESH_ROWS, task=task), FEATURES),
    )
