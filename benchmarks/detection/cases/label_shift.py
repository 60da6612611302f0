"""Labelled fresh rows. In the flawed case, positives are rarer there but look the same."""

import numpy as np

from benchmarks.detection.world import Case, hold_out, is_high, population

_POSITIVES_KEPT = {"weak": 0.65, "medium": 0.4, "strong": 0.15}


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
    fresh = population(rng, rows // 2, task=task)
    is_lost = is_high(fresh["y"]) & (rng.random(len(fresh)) > _POSITIVES_KEPT[strength])
    return Case({**arguments, "fresh": fresh[~(is_lost & flawed)]}, ("y",))
