"""In the flawed case, the test set has only a few rows of each class, or in all."""

import numpy as np

from benchmarks.detection.world import Case, hold_out, population

_PER_CLASS = {"weak": 9, "medium": 6, "strong": 3}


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
    if not flawed:
        return Case(arguments)
    test, size = arguments["data"], _PER_CLASS[strength]
    if task == "regression":
        return Case({**arguments, "data": test.head(2 * size)})
    few = test.groupby("y").head(size)
    return Case({**arguments, "data": few}, ("y",))
