"""Log loss is the headline. In the flawed case, boosting goes on until it knows the train rows."""

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

from benchmarks.detection.world import Case, hold_out, population

_LEARNING_RATE = {"weak": 0.15, "medium": 0.4, "strong": 0.8}


def generate(
    seed: int, *, flawed: bool, strength: str = "medium", rows: int = 3000, model: str = "linear"
) -> Case:
    """`model` is that of the clean twin."""
    rng = np.random.default_rng(seed)
    arguments = {**hold_out(rng, population(rng, rows), model), "metric": "log_loss"}
    if flawed:
        arguments["model"] = HistGradientBoostingClassifier(
            learning_rate=_LEARNING_RATE[strength],
            max_iter=40,
            early_stopping=False,
            random_state=0,
        )
    return Case(arguments)
