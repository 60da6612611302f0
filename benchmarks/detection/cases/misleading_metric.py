"""Accuracy is the headline. In the flawed case the positive class is rare, and seldom found."""

import numpy as np

from benchmarks.detection.world import Case, hold_out, population

# Log odds that leave about 15%, 6% and 4% of the rows positive.
_SHIFT = {"weak": -2.3, "medium": -3.5, "strong": -4.0}


def generate(
    seed: int, *, flawed: bool, strength: str = "medium", rows: int = 3000, model: str = "linear"
) -> Case:
    rng = np.random.default_rng(seed)
    table = population(rng, rows, shift=_SHIFT[strength] * flawed)
    return Case({**hold_out(rng, table, model), "metric": "accuracy"})
