"""Patients with several visits. In the flawed case, each has a recognisable look and own risk."""

import numpy as np
import pandas as pd

from benchmarks.detection.world import FEATURES, FRESH_ROWS, Case, fresh_score, hold_out, population

_VISITS = 10
_LOOKS = [f"look{at}" for at in range(6)]
_PERSONAL_RISK = {"weak": 1.5, "medium": 2.5, "strong": 4.0}


def visits(rng: np.random.Generator, size: int, strength: str | None, task: str) -> pd.DataFrame:
    patient = np.arange(size) // _VISITS
    risk = rng.normal(size=size)[patient] * (_PERSONAL_RISK[strength] if strength else 0.0)
    table, shape = population(rng, size, shift=risk, task=task), (size, len(_LOOKS))
    look = rng.normal(size=shape)[patient] + rng.normal(scale=0.02, size=shape)
    return table.assign(patient=patient, **dict(zip(_LOOKS, look.T, strict=True)))


def generate(
    seed: int,
    *,
    flawed: bool,
    strength: str = "medium",
    rows: int = 3000,
    model: str = "forest",
    task: str = "binary",
) -> Case:
    rng, level = np.random.default_rng(seed), strength if flawed else None
    arguments = {**hold_out(rng, visits(rng, rows, level, task), model), "entity": "patient"}
    features = [*FEATURES, *_LOOKS]
    return Case(
        arguments,
        ("patient",),
        lambda: fresh_score(arguments, visits(rng, FRESH_ROWS, level, task), features),
    )
