"""Rows that were augmented with a little noise before the split. The clean twin has none."""

import numpy as np
import pandas as pd

from benchmarks.detection.cases.duplicate_rows import with_copies
from benchmarks.detection.world import FEATURES, FRESH_ROWS, Case, fresh_score, hold_out, population

_JITTER = 0.03
SPREADS = pd.Series(1.0, FEATURES)


def jittered(
    rng: np.random.Generator, table: pd.DataFrame, spreads: pd.Series = SPREADS
) -> pd.DataFrame:
    """The table with noise in the columns of `spreads`, in proportion to them."""
    noise = rng.normal(scale=_JITTER * spreads, size=(len(table), len(spreads)))
    return table.assign(**(table[spreads.index] + noise))


def generate(
    seed: int,
    *,
    flawed: bool,
    strength: str = "medium",
    rows: int = 3000,
    model: str = "forest",
    task: str = "binary",
) -> Case:
    rng = np.random.default_rng(seed)
    table = population(rng, rows, task=task)
    if flawed:
        table = jittered(rng, with_copies(rng, table, strength))
    arguments = hold_out(rng, table, model)
    return Case(
        arguments,
        truth=lambda: fresh_score(arguments, population(rng, FRESH_ROWS, task=task), FEATURES),
    )
