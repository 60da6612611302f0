"""A series, split at random, whose slow readings date each row.

In the flawed case the risk drifts too, so a model can look it up from the neighbouring days.
"""

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter1d

from benchmarks.detection.world import FEATURES, FRESH_ROWS, Case, fresh_score, hold_out, population

_SPELL = 12
_DRIFT = {"weak": 1.5, "medium": 2.5, "strong": 4.0}
_READINGS = [f"reading{at}" for at in range(6)]


def series(rng: np.random.Generator, size: int, strength: str | None, task: str) -> pd.DataFrame:
    spell = np.arange(size) // _SPELL
    readings = gaussian_filter1d(rng.normal(size=(size, len(_READINGS)))[spell], 1.0, axis=0)
    risk = gaussian_filter1d(rng.normal(size=size)[spell], 1.0)
    table = population(rng, size, shift=risk * _DRIFT[strength] if strength else 0.0, task=task)
    return table.assign(day=np.arange(size), **dict(zip(_READINGS, readings.T, strict=True)))


def generate(
    seed: int,
    *,
    flawed: bool,
    strength: str = "medium",
    rows: int = 4000,
    model: str = "forest",
    task: str = "binary",
) -> Case:
    rng, level = np.random.default_rng(seed), strength if flawed else None
    arguments = {**hold_out(rng, series(rng, rows, level, task), model), "time": "day"}
    features = [*FEATURES, *_READINGS]
    return Case(
        arguments,
        ("day",),
        lambda: fresh_score(arguments, series(rng, FRESH_ROWS, level, task), features),
    )
