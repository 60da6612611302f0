"""Patients with several visits. In the flawed case, each has a recognisable look and own risk."""

import numpy as np
import pandas as pd

from benchmarks.detection.world import FEATURES, FRESH_ROWS, Case, fresh_auc, hold_out, population

_VISITS = 10
_LOOKS = [f"look{at}" for at in range(6)]
_PERSONAL_RISK = {"weak": 1.5, "medium": 2.5, "strong": 4.0}


def generate(
    seed: int, *, flawed: bool, strength: str = "medium", rows: int = 3000, model: str = "forest"
) -> Case:
    rng = np.random.default_rng(seed)

    def visits(size: int) -> pd.DataFrame:
        patient = np.arange(size) // _VISITS
        risk = rng.normal(size=size)[patient] * _PERSONAL_RISK[strength]
        table = population(rng, size, shift=risk if flawed else 0.0)
        look = rng.normal(size=(size, len(_LOOKS)))[patient] + rng.normal(
            scale=0.02, size=(size, len(_LOOKS))
        )
        return table.assign(patient=patient, **dict(zip(_LOOKS, look.T, strict=True)))

    arguments = {**hold_out(rng, visits(rows), model), "entity": "patient"}
    features = [*FEATURES, *_LOOKS]
    return Case(
        arguments,
        ("patient",),
        lambda: fresh_auc(model, arguments["train"], visits(FRESH_ROWS), features),
    )
