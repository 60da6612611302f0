"""Two regions. In the flawed case, the smaller one's inputs are measured with noise."""

import numpy as np

from benchmarks.detection.world import FEATURES, Case, hold_out, population

_NOISE = {"weak": 0.7, "medium": 1.5, "strong": 3.0}


def generate(
    seed: int,
    *,
    flawed: bool,
    strength: str = "medium",
    rows: int = 9000,
    model: str = "linear",
    task: str = "binary",
) -> Case:
    rng = np.random.default_rng(seed)
    table = population(rng, rows, task=task)
    is_rural = rng.random(rows) < 0.3
    noise = rng.normal(scale=_NOISE[strength], size=(rows, len(FEATURES)))
    table[FEATURES] += noise * is_rural[:, None] * flawed
    table["region"] = np.where(is_rural, "rural", "urban")
    roles = {"subgroups": ["region"], "features": FEATURES}
    return Case({**hold_out(rng, table, model), **roles}, ("region",))
