"""Rows that were augmented with a little noise before the split. The clean twin has none."""

import numpy as np
import pandas as pd

from benchmarks.detection.cases.duplicate_rows import with_copies
from benchmarks.detection.world import FEATURES, FRESH_ROWS, Case, fresh_auc, hold_out, population

_JITTER = 0.03


def with_near_copies(rng: np.random.Generator, table: pd.DataFrame, strength: str) -> pd.DataFrame:
    table = with_copies(rng, table, strength)
    table[FEATURES] += rng.normal(scale=_JITTER, size=(len(table), len(FEATURES)))
    return table


def generate(
    seed: int, *, flawed: bool, strength: str = "medium", rows: int = 3000, model: str = "forest"
) -> Case:
    rng = np.random.default_rng(seed)
    table = population(rng, rows)
    arguments = hold_out(rng, with_near_copies(rng, table, strength) if flawed else table, model)
    return Case(
        arguments,
        truth=lambda: fresh_auc(model, arguments["train"], population(rng, FRESH_ROWS), FEATURES),
    )
