"""The honest population into which cases plant their flaws, and the models that learn it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

FEATURES = [f"x{at}" for at in range(8)]
EFFECTS = np.array([0.9, 0.7, 0.6, 0.5, 0.3, 0.2, 0.0, 0.0])
FRESH_ROWS = 20_000
MODELS: dict[str, Any] = {
    "linear": make_pipeline(StandardScaler(), LogisticRegression()),
    "forest": RandomForestClassifier(40, random_state=0),
    "boosting": HistGradientBoostingClassifier(max_iter=60, random_state=0),
    "neighbours": make_pipeline(StandardScaler(), KNeighborsClassifier(10, weights="distance")),
}


@dataclass(frozen=True)
class Case:
    """The keywords of `audit()`, the columns its finding must name, and the score in truth."""

    arguments: dict[str, Any]
    columns: tuple[str, ...] = ()
    truth: Callable[[], float] | None = None


def population(rng: np.random.Generator, rows: int, *, shift: Any = 0.0) -> pd.DataFrame:
    """Independent rows whose label `y` is logistic in the features, plus `shift` in log odds."""
    inputs = rng.normal(size=(rows, len(FEATURES)))
    y = inputs @ EFFECTS + shift + rng.logistic(size=rows) > 0
    return pd.DataFrame(inputs, columns=FEATURES).assign(y=y.astype(int))


def hold_out(rng: np.random.Generator, table: pd.DataFrame, model: str) -> dict[str, Any]:
    """The keywords that audit a model on a random third of the table."""
    is_test = rng.permutation(len(table)) < len(table) // 3
    split = {"data": table[is_test], "train": table[~is_test]}
    return {**split, "target": "y", "model": MODELS[model], "metric": "roc_auc"}


def fresh_auc(model: str, train: pd.DataFrame, fresh: pd.DataFrame, features: list[str]) -> float:
    """What the model really scores, by scikit-learn alone."""
    fitted = clone(MODELS[model]).fit(train[features], train["y"])
    return float(roc_auc_score(fresh["y"], fitted.predict_proba(fresh[features])[:, 1]))
