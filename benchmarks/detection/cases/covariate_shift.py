"""Fresh rows without labels. In the flawed case, one of their inputs has moved."""

import numpy as np

from benchmarks.detection.world import Case, hold_out, population

_MOVE = {"weak": 0.4, "medium": 0.8, "strong": 1.5}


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
    arguments = hold_out(rng, population(rng, rows, task=task), model)
    fresh = population(rng, rows // 3).drop(columns="y")
    fresh["x1"] += _MOVE[strength] * flawed
    return Case({**arguments, "fresh": fresh}, ("x1",))
