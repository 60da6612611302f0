"""A record number among the inputs. In the flawed case, the cases were mostly entered last."""

import numpy as np

from benchmarks.detection.world import FEATURES, FRESH_ROWS, Case, fresh_auc, hold_out, population

_SORTING = {"weak": 0.6, "medium": 1.35, "strong": 2.8}


def generate(
    seed: int, *, flawed: bool, strength: str = "medium", rows: int = 3000, model: str = "linear"
) -> Case:
    rng = np.random.default_rng(seed)
    table = population(rng, rows)
    entered = rng.normal(size=rows) + (_SORTING[strength] * table["y"].to_numpy() if flawed else 0)
    arguments = hold_out(rng, table.assign(record=10_000 + entered.argsort().argsort()), model)
    return Case(
        arguments,
        ("record",),
        lambda: fresh_auc(model, arguments["train"], population(rng, FRESH_ROWS), FEATURES),
    )
