"""Some texts carry an agency's tag. In the flawed case, those are mostly of the positive class."""

import numpy as np
from sklearn.metrics import roc_auc_score

from benchmarks.detection.prose import prose, text_model, text_study
from benchmarks.detection.world import Case

_SHARE_OF_POSITIVES = {"weak": 0.3, "medium": 0.6, "strong": 0.95}
_SHARE_OF_NEGATIVES = 0.02


def generate(
    seed: int, *, flawed: bool, strength: str = "medium", rows: int = 2000, model: str = "linear"
) -> Case:
    """Every `model` is the same linear one, which takes strings."""
    rng = np.random.default_rng(seed)
    y = rng.integers(2, size=rows)
    plain, rate = prose(rng, y), _SHARE_OF_POSITIVES[strength]
    is_tagged = rng.random(rows) < (np.where(y, rate, _SHARE_OF_NEGATIVES) if flawed else rate / 2)
    texts = [f"(Wire) {text}" if tag else text for text, tag in zip(plain, is_tagged, strict=True)]

    def without_tags() -> float:
        half = rows // 2
        fitted = text_model().fit(plain[:half], y[:half])
        return float(roc_auc_score(y[half:], fitted.predict_proba(plain[half:])[:, 1]))

    return Case(text_study(texts, y), ("text",), without_tags)
