"""In the flawed case, the test set has only a few rows of each class."""

import numpy as np

from benchmarks.detection.world import Case, hold_out, population

_PER_CLASS = {"weak": 9, "medium": 6, "strong": 3}


def generate(
    seed: int, *, flawed: bool, strength: str = "medium", rows: int = 3000, model: str = "linear"
) -> Case:
    rng = np.random.default_rng(seed)
    arguments = hold_out(rng, population(rng, rows), model)
    if not flawed:
        return Case(arguments)
    few = arguments["data"].groupby("y").head(_PER_CLASS[strength])
    return Case({**arguments, "data": few}, ("y",))
