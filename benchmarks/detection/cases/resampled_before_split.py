"""A rare class, balanced by copying (odd seeds) or by SMOTE (even ones).

The flawed case is split afterwards. In the clean twin, only the train rows are balanced.
"""

import numpy as np
import pandas as pd
from sklearn.neighbors import NearestNeighbors

from benchmarks.detection.world import FEATURES, FRESH_ROWS, Case, fresh_auc, hold_out, population

LOG_ODDS = {"weak": -0.4, "medium": -1.2, "strong": -2.6}


def balanced(rng: np.random.Generator, table: pd.DataFrame, *, smote: bool) -> pd.DataFrame:
    inputs = table.columns.drop("y")
    rare = table.loc[table["y"] == 1, inputs].to_numpy()
    sources = rng.integers(len(rare), size=len(table) - 2 * len(rare))
    made = rare[sources]
    if smote:
        neighbours = NearestNeighbors(n_neighbors=5).fit(rare).kneighbors(return_distance=False)
        towards = rare[neighbours[sources, rng.integers(5, size=len(sources))]]
        made = made + rng.uniform(size=(len(made), 1)) * (towards - made)
    return pd.concat([table, pd.DataFrame(made, columns=inputs).assign(y=1)], ignore_index=True)


def generate(
    seed: int, *, flawed: bool, strength: str = "medium", rows: int = 3000, model: str = "forest"
) -> Case:
    rng, smote, shift = np.random.default_rng(seed), seed % 2 == 0, LOG_ODDS[strength]
    table = population(rng, rows, shift=shift)
    arguments = hold_out(rng, balanced(rng, table, smote=smote) if flawed else table, model)
    if not flawed:
        arguments["train"] = balanced(rng, arguments["train"], smote=smote)
    return Case(
        arguments,
        truth=lambda: fresh_auc(
            model, arguments["train"], population(rng, FRESH_ROWS, shift=shift), FEATURES
        ),
    )
