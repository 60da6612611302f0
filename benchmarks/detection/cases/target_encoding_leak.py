"""The mean label of a meaningless category: over all rows or, in the clean twin, past ones."""

import numpy as np
import pandas as pd

from benchmarks.detection.world import FEATURES, FRESH_ROWS, Case, fresh_auc, hold_out, population

_ROWS_PER_CATEGORY = {"weak": 15, "medium": 3.5, "strong": 1.2}
_SMOOTHING = (0, 5)


def category_rates(rng: np.random.Generator, y: pd.Series, strength: str, seed: int) -> pd.Series:
    groups = y.groupby(rng.integers(round(len(y) / _ROWS_PER_CATEGORY[strength]), size=len(y)))
    smoothing = _SMOOTHING[seed % len(_SMOOTHING)]
    return (groups.transform("sum") + smoothing * y.mean()) / (groups.transform("size") + smoothing)


def generate(
    seed: int, *, flawed: bool, strength: str = "medium", rows: int = 3000, model: str = "linear"
) -> Case:
    rng = np.random.default_rng(seed)
    table = population(rng, rows)
    labels = (table if flawed else population(rng, rows))["y"]
    rate = category_rates(rng, labels, strength, seed)
    arguments = hold_out(rng, table.assign(shop_rate=rate), model)
    return Case(
        arguments,
        ("shop_rate",),
        lambda: fresh_auc(model, arguments["train"], population(rng, FRESH_ROWS), FEATURES),
    )
