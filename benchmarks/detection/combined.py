"""Several flaws in one table: a column written after the outcome, copies, and repeated patients."""

from collections.abc import Collection

import numpy as np
import pandas as pd

from benchmarks.detection.cases.duplicate_rows import with_copies
from benchmarks.detection.world import FEATURES, FRESH_ROWS, Case, fresh_auc, hold_out, population

_VISITS = 10
_PERSONAL_RISK = 2.5
_LOOKS = [f"look{at}" for at in range(6)]


def generate(seed: int, *, flaws: Collection[str], rows: int = 3000, model: str = "forest") -> Case:
    """A case with the flaws that these checks look for."""
    rng, has_patients = np.random.default_rng(seed), "entity-overlap" in flaws

    def visits(size: int) -> pd.DataFrame:
        patient = np.arange(size) // (_VISITS if has_patients else 1)
        risk = rng.normal(size=size)[patient] * _PERSONAL_RISK * has_patients
        looks = rng.normal(size=(size, len(_LOOKS)))[patient].T
        table = population(rng, size, shift=risk)
        return table.assign(patient=patient, **dict(zip(_LOOKS, looks, strict=True)))

    table = visits(rows)
    if "leaky-feature" in flaws:
        table["refund"] = table["y"] * rng.gamma(2.0, 40.0, rows) * (rng.random(rows) < 0.9)
    if "duplicate-rows" in flaws:
        table = with_copies(rng, table, "medium")
    arguments = hold_out(rng, table, model) | {"entity" if has_patients else "ignore": "patient"}
    return Case(
        arguments,
        ("refund",) * ("leaky-feature" in flaws) + ("patient",) * has_patients,
        lambda: fresh_auc(model, arguments["train"], visits(FRESH_ROWS), FEATURES + _LOOKS),
    )
