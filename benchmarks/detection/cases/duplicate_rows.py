"""Records that were entered twice before the split. The clean twin has each once."""

import numpy as np
import pandas as pd

from benchmarks.detection.world import FEATURES, FRESH_ROWS, Case, fresh_score, hold_out, population

_REPEATED = {"weak": 0.08, "medium": 0.4, "strong": 2.0}


def with_copies(rng: np.random.Generator, table: pd.DataFrame, strength: str) -> pd.DataFrame:
    """As many rows, of which some are copies of others."""
    distinct = round(len(table) / (1 + _REPEATED[strength]))
    repeats = np.resize(rng.permutation(distinct), len(table) - distinct)
    return table.take(np.r_[:distinct, repeats]).reset_index(drop=True)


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
    arguments = hold_out(rng, with_copies(rng, table, strength) if flawed else table, model)
    return Case(
        arguments,
        truth=lambda: fresh_score(arguments, population(rng, FRESH_ROWS, task=task), FEATURES),
    )
