"""A record number among the inputs. In the flawed case, the cases were mostly entered last."""

import numpy as np
import pandas as pd

from benchmarks.detection.world import FEATURES, FRESH_ROWS, Case, fresh_auc, hold_out, population

_SORTING = {"weak": 0.6, "medium": 1.35, "strong": 2.8}


def record_numbers(rng: np.random.Generator, y: pd.Series, strength: str) -> np.ndarray:
    entered = rng.normal(size=len(y)) + _SORTING[strength] * y.to_numpy()
    return 10_000 + entered.argsort().argsort()


def generate(
    seed: int, *, flawed: bool, strength: str = "medium", rows: int = 3000, model: str = "linear"
) -> Case:
    rng = np.random.default_rng(seed)
    table = population(rng, rows)
    record = record_numbers(rng, table["y"] * flawed, strength)
    arguments = hold_out(rng, table.assign(record=record), model)
    return Case(
        arguments,
        ("record",),
        lambda: fresh_auc(model, arguments["train"], population(rng, FRESH_ROWS), FEATURES),
    )
