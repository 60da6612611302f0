"""Several flaws in one table, each planted as in its own check's case at medium strength."""

from collections.abc import Collection

import numpy as np
import pandas as pd
from sklearn.base import clone

from benchmarks.detection.cases.duplicate_rows import with_copies
from benchmarks.detection.cases.entity_overlap import visits
from benchmarks.detection.cases.identifier_leak import record_numbers
from benchmarks.detection.cases.leaky_feature import KINDS
from benchmarks.detection.cases.near_duplicates import with_near_copies
from benchmarks.detection.cases.resampled_before_split import LOG_ODDS, balanced
from benchmarks.detection.cases.target_encoding_leak import category_rates
from benchmarks.detection.cases.temporal_leak import series
from benchmarks.detection.world import FRESH_ROWS, MODELS, Case, fresh_auc, hold_out, population

_STRENGTH = "medium"
_ROLES = {"entity-overlap": {"entity": "patient"}, "temporal-leak": {"time": "day"}}


def generate(seed: int, *, flaws: Collection[str], rows: int = 3000, model: str = "forest") -> Case:
    """A case with the flaws that these checks look for."""
    rng = np.random.default_rng(seed)
    roles = {role: name for flaw in flaws for role, name in _ROLES.get(flaw, {}).items()}
    table = _honest_rows(rng, rows, flaws)
    honest = list(table.columns.drop(["y", *roles.values()]))
    if "leaky-feature" in flaws:
        plant = list(KINDS.values())[seed % len(KINDS)]
        table = table.assign(**plant(rng, table["y"].to_numpy(), _STRENGTH))
    if "resampled-before-split" in flaws:
        table = balanced(rng, table, smote=bool(rng.integers(2)))
    if "duplicate-rows" in flaws:
        table = with_copies(rng, table, _STRENGTH)
    if "near-duplicates" in flaws:
        table = with_near_copies(rng, table, _STRENGTH)
    if "identifier-leak" in flaws:
        table["record"] = record_numbers(rng, table["y"], _STRENGTH)
    if "target-encoding-leak" in flaws:
        table["shop_rate"] = category_rates(rng, table["y"], _STRENGTH, seed)
    arguments = hold_out(rng, table, model) | roles
    train, test = arguments["train"], arguments["data"]
    if "preprocessing-leak" in flaws:
        seen = pd.concat([train, test[: int(0.4 * len(test))]])
        inputs = seen.drop(columns=["y", *roles.values()])
        arguments["model"] = clone(MODELS[model]).fit(inputs, seen["y"])
    return Case(
        arguments,
        tuple(table.columns.drop(["y", *honest])),
        lambda: fresh_auc(model, train, _honest_rows(rng, FRESH_ROWS, flaws), honest),
    )


def _honest_rows(rng: np.random.Generator, size: int, flaws: Collection[str]) -> pd.DataFrame:
    if "entity-overlap" in flaws:
        return visits(rng, size, _STRENGTH)
    if "temporal-leak" in flaws:
        return series(rng, size, _STRENGTH)
    return population(rng, size, shift=LOG_ODDS[_STRENGTH] * ("resampled-before-split" in flaws))
