"""How often `find_slices` confirms a planted slice, and how often one that is not there.

Run as `python -m benchmarks.slice_power`. Scores have an AUC of 0.90, and each table has ten
columns to search. In a slice of a tenth of the rows, 35% of labels are flipped, or the noise of a
quantity is doubled. A find must be confirmed, and at least half of its rows must be planted ones.
"""

import argparse

import numpy as np
import pandas as pd
from scipy.special import expit
from scipy.stats import binomtest

import auditkit as ak

# Log odds with this spread give an AUC of 0.90.
_EFFECTS = 2.7 * np.array([0.6, 0.5, 0.5, 0.3, 0.22])
SLICES = {
    "a category": "device == 'C'",
    "the tail of a feature": "x3 >= 1.2816",
    "two conditions": "site == 'north' and age >= 56",
    "three conditions": "sex == 'f' and age >= 50 and x5 >= 0.2533",
}


def table_of(
    seed: int, rows: int, rule: str | None = None, kind: str = "calibrated"
) -> pd.DataFrame:
    """Columns, a target `y` and a model's output `p`, with the rows of `rule` spoilt."""
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(rows, 6)), columns=[f"x{at}" for at in range(6)]).assign(
        device=rng.choice(list("ABCDEFGHIJ"), rows),
        site=rng.choice(["north", "south", "east", "west"], rows),
        sex=rng.choice(["f", "m"], rows),
        age=rng.integers(20, 80, rows),
    )
    signal = table.iloc[:, :5].to_numpy() @ _EFFECTS
    inside = table.eval(rule).to_numpy() if rule else np.zeros(rows, dtype=bool)
    if kind == "regression":
        return table.assign(y=signal + rng.normal(size=rows) * (1 + inside), p=signal)
    y = (signal + rng.logistic(size=rows) > 0) ^ (inside & (rng.random(rows) < 0.35))
    return table.assign(y=y.astype(int), p=expit(signal * (3 if kind == "overconfident" else 1)))


def is_found(seed: int, rows: int, rule: str | None, kind: str) -> bool:
    table = table_of(seed, rows, rule, kind)
    confirmed = ak.find_slices(table, target="y", scores="p").query("confirmed")["rule"]
    return any(rule is None or table.query(found).eval(rule).mean() >= 0.5 for found in confirmed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=200)
    parser.add_argument("--first-seed", type=int, default=50_000)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.runs)
    settings = [
        *((name, 2000, "calibrated") for name in SLICES),
        ("a category", 500, "calibrated"),
        ("three conditions", 5000, "calibrated"),
        ("a category", 2000, "regression"),
        *(("none", 2000, kind) for kind in ("calibrated", "overconfident", "regression")),
    ]
    for name, rows, kind in settings:
        hits = sum(is_found(seed, rows, SLICES.get(name), kind) for seed in seeds)
        low, high = binomtest(hits, len(seeds)).proportion_ci(method="wilson")
        print(f"{name:22} {rows:6,} {kind:14} {hits / len(seeds):6.1%} [{low:.1%}, {high:.1%}]")


if __name__ == "__main__":
    main()
