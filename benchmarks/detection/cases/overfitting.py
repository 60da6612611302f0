"""Log loss is the headline. In the flawed case, boosting goes on until it knows the train rows."""

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier

from benchmarks.detection.world import Case, hold_out, population

_LEARNING_RATE = {"weak": 0.15, "medium": 0.3, "strong": 0.8}


def generate(
    seed: int, *, flawed: bool, strength: str = "medium", rows: int = 3000, model: str = "boosting"
) -> Case:
    """The flaw is in the model, so it is boosting whatever `model` says: deep trees, or stumps."""
    rng = np.random.default_rng(seed)
    boosting = HistGradientBoostingClassifier(
        learning_rate=_LEARNING_RATE[strength] if flawed else 0.4,
        max_depth=None if flawed else 1,
        max_iter=40,
        early_stopping=False,
        random_state=0,
    )
    arguments = hold_out(rng, population(rng, rows), model)
    return Case({**arguments, "model": boosting, "metric": "log_loss"})
