"""The honest population into which cases plant their flaws, and the models that learn it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.ensemble import (
    HistGradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
    RandomForestRegressor,
)
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

FEATURES = [f"x{at}" for at in range(8)]
EFFECTS = np.array([0.9, 0.7, 0.6, 0.5, 0.3, 0.2, 0.0, 0.0])
FRESH_ROWS = 20_000
# To draw from: half of the cases have two classes.
TASKS = ("binary", "binary", "multiclass", "regression")
MODELS: dict[str, Any] = {
    "linear": make_pipeline(StandardScaler(), LogisticRegression()),
    "forest": RandomForestClassifier(40, random_state=0),
    "boosting": HistGradientBoostingClassifier(max_iter=60, random_state=0),
    "neighbours": make_pipeline(StandardScaler(), KNeighborsClassifier(10, weights="distance")),
}
_REGRESSORS: dict[str, Any] = {
    "linear": Ridge(),
    "forest": RandomForestRegressor(40, min_samples_leaf=5, max_features=0.4, random_state=0),
    "boosting": HistGradientBoostingRegressor(max_iter=60, random_state=0),
    "neighbours": make_pipeline(StandardScaler(), KNeighborsRegressor(10, weights="distance")),
}
_CUTS = {"binary": [0], "multiclass": [-1, 1]}
_SCORERS = {"binary": "roc_auc", "multiclass": "roc_auc_ovr", "regression": "r2"}


@dataclass(frozen=True)
class Case:
    """The keywords of `audit()`, the columns its finding must name, and the score in truth.

    `model` is the key in `MODELS`, where the seed chose it.
    """

    arguments: dict[str, Any]
    columns: tuple[str, ...] = ()
    truth: Callable[[], float] | None = None
    model: str | None = None


def population(
    rng: np.random.Generator, rows: int, *, shift: Any = 0.0, task: str = "binary"
) -> pd.DataFrame:
    """Independent rows whose label `y` is logistic in the features, plus `shift` in log odds."""
    inputs = rng.normal(size=(rows, len(FEATURES)))
    y = labelled(inputs @ EFFECTS + shift + rng.logistic(size=rows), task)
    return pd.DataFrame(inputs, columns=FEATURES).assign(y=y)


def labelled(latent: np.ndarray, task: str) -> np.ndarray:
    return np.digitize(latent, _CUTS[task]) if task in _CUTS else latent


def task_of(y: Any) -> str:
    """Classes are integers from 0, and the target of a regression is of floats."""
    if y.dtype.kind == "f":
        return "regression"
    return "multiclass" if y.max() > 1 else "binary"


def graded(y: Any) -> np.ndarray:
    """Any target with the spread of an even label of 0 and 1, for a leak to follow."""
    return np.asarray(y if task_of(y) == "binary" else (y - y.mean()) / (2 * y.std()))


def is_high(y: Any) -> np.ndarray:
    """The last class, or the upper half of a regression's target."""
    return np.asarray(y > np.median(y) if task_of(y) == "regression" else y == y.max())


def spoiled(rng: np.random.Generator, y: pd.Series, share: Any) -> pd.Series:
    """Labels of which some are made wrong. At a `share` of one half, they say nothing."""
    draws, task = rng.random(len(y)), task_of(y)
    if task == "binary":
        return y ^ (draws < share)
    if task == "regression":
        return y.mask(draws < share, -y)
    classes = y.max() + 1
    is_wrong = draws < share * 2 * (classes - 1) / classes
    return y.mask(is_wrong, (y + rng.integers(1, classes, size=len(y))) % classes)


def estimator(model: str, task: str) -> Any:
    return (_REGRESSORS if task == "regression" else MODELS)[model]


def judging(model: str, task: str) -> dict[str, Any]:
    metric = "r2" if task == "regression" else "roc_auc"
    return {"target": "y", "task": task, "model": estimator(model, task), "metric": metric}


def hold_out(rng: np.random.Generator, table: pd.DataFrame, model: str) -> dict[str, Any]:
    """The keywords that audit a model on a random third of the table."""
    is_test = rng.permutation(len(table)) < len(table) // 3
    return {"data": table[is_test], "train": table[~is_test], **judging(model, task_of(table["y"]))}


def fresh_score(arguments: dict[str, Any], fresh: pd.DataFrame, features: list[str]) -> float:
    """What the model really scores with these features, by scikit-learn alone."""
    train = arguments["train"]
    fitted = clone(arguments["model"]).fit(train[features], train["y"])
    return float(get_scorer(_SCORERS[arguments["task"]])(fitted, fresh[features], fresh["y"]))
