"""Cloudy tanks. In the flawed case, the tanks were photographed on darker days."""

import numpy as np

from benchmarks.detection.scenes import image_study, scenes
from benchmarks.detection.world import Case

_GLOOM = {"weak": 0.6, "medium": 1.2, "strong": 2.5}


def generate(
    seed: int, *, flawed: bool, strength: str = "medium", rows: int = 600, model: str = "linear"
) -> Case:
    """Every `model` is the same linear one, since the check fits its own."""
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=rows)
    return Case(image_study(scenes(rng, y, -_GLOOM[strength] * y * flawed), y), ("image",))
