"""A model tested on the half that follows its train rows. In the flawed case, its inputs fade."""

import numpy as np

from benchmarks.detection.world import (
    EFFECTS,
    FEATURES,
    Case,
    judging,
    labelled,
    population,
)

_FADED_AT_THE_END = {"weak": 0.3, "medium": 0.6, "strong": 1.0}


def generate(
    seed: int,
    *,
    flawed: bool,
    strength: str = "medium",
    rows: int = 30_000,
    model: str = "linear",
    task: str = "binary",
) -> Case:
    rng = np.random.default_rng(seed)
    table = population(rng, rows, task=task).assign(day=np.arange(rows) * 720 // rows)
    faded = np.linspace(-1, 1, rows).clip(0) * _FADED_AT_THE_END[strength] * flawed
    log_odds = table[FEATURES].to_numpy() @ EFFECTS * (1 - faded)
    table["y"] = labelled(log_odds + rng.logistic(size=rows), task)
    split = {"data": table[rows // 2 :], "train": table[: rows // 2]}
    return Case({**split, **judging(model, task), "time": "day"}, ("day",))
