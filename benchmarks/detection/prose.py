"""Honest texts in an invented language, and the model that learns them."""

from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

_WORDS = 3000
_TELLING = np.arange(30, 90).reshape(2, -1)
_TELLING_SHARE = 0.06
_ALPHABETS = {
    "latin": ("abcdefghijklmnopqrstuvwxyz", (3, 9), " "),
    "han": ([chr(0x4E00 + at) for at in range(2000)], (2, 3), ""),
}


def prose(rng: np.random.Generator, y: Any, script: str = "latin") -> list[str]:
    """A text for each label, of 12 to 30 words with Zipf's frequencies. Some words mean it."""
    words, space = _language(script)
    frequencies = 1 / np.arange(3, _WORDS + 3)
    drawn = rng.choice(_WORDS, (len(y), 30), p=frequencies / frequencies.sum())
    telling = _TELLING[np.asarray(y)[:, None], rng.integers(_TELLING.shape[1], size=drawn.shape)]
    drawn = np.where(rng.random(drawn.shape) < _TELLING_SHARE, telling, drawn)
    lengths = rng.integers(12, 31, size=len(y))
    return [space.join(words[row[:length]]) for row, length in zip(drawn, lengths, strict=True)]


@cache
def _language(script: str) -> tuple[np.ndarray, str]:
    """The words, and what stands between them."""
    alphabet, lengths, space = _ALPHABETS[script]
    letters, spelling = np.array(list(alphabet)), np.random.default_rng(0)
    sizes = spelling.integers(*lengths, size=_WORDS)
    return np.array(["".join(spelling.choice(letters, size)) for size in sizes], object), space


def text_model() -> Any:
    return make_pipeline(TfidfVectorizer(), LogisticRegression())


def text_study(texts: list[str], y: Any) -> dict[str, Any]:
    """The keywords that audit a model trained on the first half of the texts."""
    split = np.where(np.arange(len(y)) < len(y) // 2, "train", "test")
    table = pd.DataFrame({"text": texts, "y": y, "split": split})
    roles = {"text": "text", "target": "y", "split": "split"}
    return {"data": table, **roles, "model": text_model(), "metric": "roc_auc"}
