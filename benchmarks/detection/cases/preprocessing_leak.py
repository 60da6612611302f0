"""A model that has seen test rows, in one of three ways by seed.

Its target encoder was fitted on every row; the same encoder is frozen under cross-validation; or
the whole model learnt from some of the test rows. The clean twin saw only the train rows.
"""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import KFold, StratifiedKFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import TargetEncoder

from benchmarks.detection.world import (
    FEATURES,
    FRESH_ROWS,
    Case,
    fresh_score,
    hold_out,
    population,
)

_INPUTS = [*FEATURES, "town"]
_ROWS_PER_TOWN = {"weak": 20, "medium": 5, "strong": 1.5}
SHARE_SEEN = {"weak": 0.1, "medium": 0.4, "strong": 1.0}


def seeded_target_encoder(task: str = "binary") -> Any:
    """From scikit-learn 1.9, the encoder takes its seed through a splitter."""
    if TargetEncoder().get_params().get("random_state", "gone") is None:
        return TargetEncoder(random_state=0)
    folds = KFold if task == "regression" else StratifiedKFold
    return TargetEncoder(cv=folds(shuffle=True, random_state=0))


def generate(
    seed: int,
    *,
    flawed: bool,
    strength: str = "medium",
    rows: int = 2400,
    model: str = "forest",
    task: str = "binary",
) -> Case:
    rng = np.random.default_rng(seed)

    def people(size: int) -> pd.DataFrame:
        towns = rng.integers(rows / _ROWS_PER_TOWN[strength], size=size)
        return population(rng, size, task=task).assign(town=towns.astype(str))

    def honest_fit(table: pd.DataFrame) -> Any:
        return clone(honest).fit(table[_INPUTS], table["y"])

    def truth() -> float:
        return fresh_score(arguments | {"model": honest}, people(FRESH_ROWS), _INPUTS)

    table = people(rows)
    arguments = hold_out(rng, table, model)
    train, test = arguments["train"], arguments["data"]
    encoder = make_column_transformer(
        (seeded_target_encoder(task), ["town"]), remainder="passthrough"
    )
    honest = make_pipeline(encoder, arguments["model"])
    leaky = clone(encoder).fit(table[_INPUTS], table["y"])
    if seed % 3 == 1:
        first = FrozenEstimator(leaky) if flawed else encoder
        pipeline = make_pipeline(first, clone(arguments["model"]))
        return Case(
            arguments | {"data": table, "train": None, "cv": 3, "model": pipeline}, (), truth
        )
    if not flawed:
        fitted = honest_fit(train)
    elif seed % 3 == 0:
        last = clone(arguments["model"]).fit(leaky.transform(train[_INPUTS]), train["y"])
        fitted = make_pipeline(leaky, last)
    else:
        fitted = honest_fit(pd.concat([train, test[: int(SHARE_SEEN[strength] * len(test))]]))
    return Case(arguments | {"model": fitted}, (), truth)
