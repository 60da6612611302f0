"""Five devices. In the flawed case, one of them spoils some labels of its older patients."""

import numpy as np

from benchmarks.detection.world import FEATURES, Case, hold_out, population, spoiled

_FLIPPED = {"weak": 0.2, "medium": 0.4, "strong": 0.6}


def generate(
    seed: int,
    *,
    flawed: bool,
    strength: str = "medium",
    rows: int = 15_000,
    model: str = "linear",
    task: str = "binary",
) -> Case:
    rng = np.random.default_rng(seed)
    table = population(rng, rows, task=task)
    table["device"], table["age"] = rng.choice(list("ABCDE"), rows), rng.integers(20, 80, rows)
    inside = (table["device"] == "C") & (table["age"] >= 50)
    table["y"] = spoiled(rng, table["y"], inside * _FLIPPED[strength] * flawed)
    return Case({**hold_out(rng, table, model), "features": FEATURES}, ("device",))
