"""A scanner setting that must not be used. In the flawed case it differs with the label."""

import numpy as np
import pandas as pd

from benchmarks.detection.world import FEATURES, FRESH_ROWS, Case, fresh_auc, hold_out, population

_SEPARATION = {"weak": 0.7, "medium": 1.2, "strong": 2.4}


def generate(
    seed: int, *, flawed: bool, strength: str = "medium", rows: int = 3000, model: str = "linear"
) -> Case:
    rng = np.random.default_rng(seed)

    def scans(size: int) -> pd.DataFrame:
        table = population(rng, size)
        shift = table["y"] * _SEPARATION[strength] * flawed
        return table.assign(exposure=shift + rng.normal(size=size))

    arguments = {**hold_out(rng, scans(rows), model), "suspects": ["exposure"]}
    return Case(
        arguments,
        ("exposure",),
        lambda: fresh_auc(model, arguments["train"], scans(FRESH_ROWS), FEATURES),
    )
