"""In the flawed case the inputs say little or nothing of the label, or mislead on the test rows."""

import numpy as np

from benchmarks.detection.world import Case, hold_out, population, spoiled

# The share of test labels that are turned round: at one half, the inputs say nothing.
_FLIPPED = {"weak": 0.47, "medium": 0.5, "strong": 0.7}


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
    test = arguments["data"]
    y = spoiled(rng, test["y"], _FLIPPED[strength] * flawed)
    return Case({**arguments, "data": test.assign(y=y)})
