"""Two groups of applicants. In the flawed case, one has less of what the model rewards."""

import numpy as np

from benchmarks.detection.world import EFFECTS, FEATURES, Case, hold_out, population

_HANDICAP = {"weak": 0.5, "medium": 0.9, "strong": 1.5}


def generate(
    seed: int, *, flawed: bool, strength: str = "medium", rows: int = 6000, model: str = "linear"
) -> Case:
    rng = np.random.default_rng(seed)
    is_second = rng.random(rows) < 0.4
    handicap = is_second * _HANDICAP[strength] * flawed
    table = population(rng, rows, shift=-EFFECTS[0] * handicap)
    table["x0"] -= handicap
    table["group"] = np.where(is_second, "second", "first")
    roles = {"subgroups": ["group"], "fairness": ["impact-ratio"], "features": FEATURES}
    return Case({**hold_out(rng, table, model), **roles}, ("group",))
