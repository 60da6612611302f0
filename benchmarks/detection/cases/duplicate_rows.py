"""Records that were entered twice before the split. The clean twin has each once."""

import numpy as np
import pandas as pd

from benchmarks.detection.world import FEATURES, FRESH_ROWS, Case, fresh_auc, hold_out, population

_REPEATED = {"weak": 0.08, "medium": 0.4, "strong": 2.0}


def with_copies(rng: np.random.Generator, table: pd.DataFrame, strength: str) -> pd.DataFrame:
    """As many rows, of which some are copies of others."""
    distinct = round(len(table) / (1 + _REPEATED[strength]))
    repeats = np.resize(rng.permutation(distinct), len(table) - distinct)
    return table.take(np.r_[:distinct, repeats]).reset_index(drop=True)


def generate(
    seed: int, *, flawed: bool, strength: str = "medium", rows: int = 3000, model: str = "forest"
) -> Case:
    rng = np.random.default_rng(seed)
    table = population(rng, rows)
    arguments = hold_out(rng, with_copies(rng, table, strength) if flawed else table, model)
    return Case(
        arguments,
        truth=lambda: fresh_auc(model, arguments["train"], population(rng, FRESH_ROWS), FEATURES),
    )
