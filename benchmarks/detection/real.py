"""The real tables in the folder `$AUDITKIT_DATA`: as they are, and as ground for planted flaws."""

import json
import os
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.detection.combined import Ground, planted
from benchmarks.detection.world import FRESH_ROWS, Case

# The check that should find each kind of flaw in the manifest.
CHECKS = {
    "leaky-column": "leaky-feature",
    "duplicates": "duplicate-rows",
    "entity-overlap": "entity-overlap",
    "temporal": "temporal-leak",
    "site": "confounder-shortcut",
}
# Tables that are sound without their known flaws, and large enough to hold rows back.
_GROUNDS = {
    "binary": ("adult", "bank_marketing", "compas", "wine_quality"),
    "multiclass": ("wine_quality",),
    "regression": ("abalone", "bike_sharing"),
}
_ROWS = 2100
_FEWEST_VALUES_TO_JITTER = 20


def manifest() -> dict[str, dict[str, Any]]:
    """Each table's roles and known scores, by name. Without the folder there are none."""
    if not (folder := os.environ.get("AUDITKIT_DATA")):
        return {}
    entries = json.loads(Path(folder, "manifest.json").read_text(encoding="utf-8"))
    return {entry["name"]: entry | {"file": Path(folder, entry["file"])} for entry in entries}


def as_it_is(name: str, seed: int = 0, *, model: str | None = None) -> Case:
    """The audit fits its own model, since the known scores are those of boosting."""
    entry = manifest()[name]
    roles = {key: entry[key] for key in ("target", "task", "entity", "time", "metric")}
    roles |= {"pos_label": entry["positive"], "ignore": entry["drop"]}
    if entry["flaw"] == "site":
        roles["confounders"] = entry["columns"]
    arguments = {"data": entry["file"], **roles, "seed": seed}
    return Case(arguments, tuple(entry["columns"]), lambda: entry["without_flaw"])


def with_flaw(
    check: str, seed: int, *, flawed: bool = True, model: str = "forest", task: str = "binary"
) -> Case:
    """The seed picks the table, its rows and the strength. The other rows give the truth."""
    rng = np.random.default_rng([seed, *check.encode()])
    rows = _sound(rng.choice(_GROUNDS[task]), task).sample(frac=1, random_state=rng)
    table = rows[:_ROWS].reset_index(drop=True)
    numbers = table.drop(columns="y").select_dtypes("number")
    spreads = numbers.loc[:, numbers.nunique() >= _FEWEST_VALUES_TO_JITTER].std()
    ground = Ground(table, lambda: rows[_ROWS:][:FRESH_ROWS], spreads=spreads, prepared=_encoding)
    strength = rng.choice(["medium", "strong"])
    return planted(rng, seed, ground, [check], model=model, strength=strength, flawed=flawed)


@cache
def _sound(name: str, task: str) -> pd.DataFrame:
    """The complete rows of a table without its known flaw, with the target as `y`."""
    entry = manifest()[name]
    table = pd.read_csv(entry["file"], low_memory=False)
    if entry["flaw"] == "duplicates":
        table = table.drop_duplicates()
    y = table.pop(entry["target"])
    if task == "multiclass":
        y = table["quality"].clip(5, 7) - 5
    else:
        y = y.astype(float) if task == "regression" else (y == entry["positive"]).astype(int)
    left_out = [*entry["drop"], *entry["columns"], *filter(None, [entry["time"]])]
    return table.drop(columns=left_out).assign(y=y).dropna()


def _encoding(model: Any) -> Any:
    one_hot = OneHotEncoder(
        handle_unknown="infrequent_if_exist", max_categories=8, sparse_output=False
    )
    columns = make_column_transformer(
        (StandardScaler(), make_column_selector(dtype_include="number")), remainder=one_hot
    )
    return make_pipeline(columns, clone(model))
