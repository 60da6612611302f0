"""The Brier score is the headline. In the flawed case the true log odds are exaggerated."""

import numpy as np
from scipy.special import expit

from benchmarks.detection.world import EFFECTS, FEATURES, Case, population

_EXAGGERATION = {"weak": 1.4, "medium": 2.0, "strong": 4.0}


def generate(
    seed: int, *, flawed: bool, strength: str = "medium", rows: int = 3000, model: str = "linear"
) -> Case:
    """No `model` is fitted: only the true probabilities are known to be calibrated."""
    table = population(np.random.default_rng(seed), rows)
    log_odds = table[FEATURES].to_numpy() @ EFFECTS * (_EXAGGERATION[strength] if flawed else 1)
    table["risk"] = expit(log_odds)
    return Case({"data": table, "target": "y", "scores": "risk", "metric": "brier"})
