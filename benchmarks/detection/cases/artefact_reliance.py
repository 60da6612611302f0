"""Half of the images have a ruler. In the flawed case, those are mostly of the positive class."""

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.detection.scenes import image_model, image_study, scenes, with_rulers
from benchmarks.detection.world import Case

_SHARE_OF_POSITIVES = {"weak": 0.7, "medium": 0.88, "strong": 0.99}


def generate(
    seed: int, *, flawed: bool, strength: str = "medium", rows: int = 600, model: str = "linear"
) -> Case:
    """Every `model` is the same linear one, which takes images."""
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=rows)
    rate = _SHARE_OF_POSITIVES[strength] if flawed else 0.5
    plain = scenes(rng, y)
    images, masks = with_rulers(rng, plain, rng.random(rows) < np.where(y, rate, 1 - rate))

    def without_rulers() -> float:
        half = rows // 2
        fitted = image_model().fit(plain[:half], y[:half])
        return float(roc_auc_score(y[half:], fitted.predict_proba(plain[half:])[:, 1]))

    arguments = {**image_study(images, y, ruler=masks), "artefact_mask": "ruler"}
    return Case(arguments, ("ruler",), without_rulers)
