"""Four sites, each with its own scanner gain. In the flawed case they differ in prevalence too."""

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.metrics import roc_auc_score

from benchmarks.detection.world import FEATURES, FRESH_ROWS, MODELS, Case, hold_out, population

_SITES = np.array(["north", "east", "south", "west"])
_LEANINGS = np.array([-1.5, -0.5, 0.5, 1.5])
_POLICY = {"weak": 0.8, "medium": 1.5, "strong": 3.5}


def generate(
    seed: int,
    *,
    flawed: bool,
    strength: str = "medium",
    rows: int = 3000,
    model: str = "linear",
    task: str = "binary",
) -> Case:
    rng = np.random.default_rng(seed)
    features = [*FEATURES, "gain"]

    def patients(size: int) -> pd.DataFrame:
        site = rng.integers(len(_SITES), size=size)
        table = population(rng, size, shift=_LEANINGS[site] * _POLICY[strength] * flawed, task=task)
        gain = _LEANINGS[site] + rng.normal(scale=0.15, size=size)
        return table.assign(site=_SITES[site], gain=gain)

    arguments = {**hold_out(rng, patients(rows), model), "features": features}

    def auc_within_sites() -> float:
        train, fresh = arguments["train"], patients(FRESH_ROWS)
        fitted = clone(MODELS[model]).fit(train[features], train["y"])
        fresh["score"] = fitted.predict_proba(fresh[features])[:, 1]
        sites = [site for _, site in fresh.groupby("site")]
        aucs = [roc_auc_score(site["y"], site["score"]) for site in sites]
        return float(np.average(aucs, weights=[len(site) * site["y"].var() for site in sites]))

    truth = auc_within_sites if task == "binary" else None
    return Case({**arguments, "confounders": ["site"]}, ("site", "gain"), truth)
