"""Patients with several visits. In the flawed case, each has a recognisable look and own risk."""

import numpy as np
import pandas as pd

from benchmarks.detection.world import FEATURES, FRESH_ROWS, Case, fresh_auc, hold_out, population

_VISITS = 6
_PERSONAL_RISK = {"weak": 1.0, "medium": 2.0, "strong": 4.0}


def generate(
    seed: int, *, flawed: bool, strength: str = "medium", rows: int = 3000, model: str = "forest"
) -> Case:
    rng = np.random.default_rng(seed)

    def visits(size: int) -> pd.DataFrame:
        patient = np.arange(size) // _VISITS
        risk = rng.normal(size=size)[patient] * _PERSONAL_RISK[strength]
        table = population(rng, size, shift=risk if flawed else 0.0)
        look = rng.normal(size=(size, 3))[patient] + rng.normal(scale=0.02, size=(size, 3))
        return table.assign(patient=patient, **{f"look{at}": look[:, at] for at in range(3)})

    arguments = {**hold_out(rng, visits(rows), model), "entity": "patient"}
    features = [*FEATURES, "look0", "look1", "look2"]
    return Case(
        arguments,
        ("patient",),
        lambda: fresh_auc(model, arguments["train"], visits(FRESH_ROWS), features),
    )
