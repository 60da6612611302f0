"""A scanner setting that must not be used. In the flawed case it differs with the label."""

import numpy as np
import pandas as pd

from benchmarks.detection.world import (
    FEATURES,
    FRESH_ROWS,
    Case,
    fresh_score,
    graded,
    hold_out,
    population,
)

_SEPARATION = {"weak": 0.7, "medium": 1.2, "strong": 2.4}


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

    def scans(size: int) -> pd.DataFrame:
        table = population(rng, size, task=task)
        shift = graded(table["y"]) * _SEPARATION[strength] * flawed
        return table.assign(exposure=shift + rng.normal(size=size))

    arguments = {**hold_out(rng, scans(rows), model), "suspects": ["exposure"]}
    return Case(
        arguments,
        ("exposure",),
        lambda: fresh_score(arguments, scans(FRESH_ROWS), FEATURES),
    )
