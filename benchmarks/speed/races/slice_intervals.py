"""Intervals for each group."""

from functools import partial

import numpy as np
import pandas as pd
from sklearn.metrics import accuracy_score, precision_score, recall_score

import auditkit as ak
from benchmarks.speed.predictions import two_models
from benchmarks.speed.results import Result, require
from benchmarks.speed.timing import scaled, timed

PEERS = ("fairlearn",)
METRICS = {"accuracy": accuracy_score, "precision": precision_score, "recall": recall_score}
# Ten resamples cannot place a 95% interval. But the second and ninth of ten normal draws lie, on
# average, 1.001 standard errors from the mean, which gives its width.
TIMED_AT = 10


def run(small):
    from fairlearn.metrics import MetricFrame

    rows, groups = (2000, 2) if small else (100_000, 20)
    y, _, scores = two_models(rows)
    group = np.random.default_rng(1).choice([f"site {at}" for at in range(groups)], rows)
    table = pd.DataFrame({"y": y * 1, "flagged": (scores > 1.5) * 1, "group": group})
    roles = {"target": "y", "predictions": "flagged", "by": "group"}
    seconds, found = timed(partial(ak.slice_metrics, table, metrics=[*METRICS], **roles), repeats=7)

    def theirs(n_resamples):
        return MetricFrame(
            metrics=METRICS,
            y_true=table["y"],
            y_pred=table["flagged"],
            sensitive_features=table["group"],
            n_boot=n_resamples,
            ci_quantiles=[1 / 9, 8 / 9],
            random_state=0,
        )

    peer_seconds, frame = scaled(theirs, TIMED_AT, 1000, repeats=1)
    found = found.set_index(["group", "metric"])
    value, low, high = (each.stack()[found.index] for each in (frame.by_group, *frame.by_group_ci))
    require(np.allclose(value, found["value"], 0, 1e-12), "the groups' values")
    widths = ((high - low) * 1.96 / (found["high"] - found["low"])).mean()
    require(abs(widths - 1) < (0.5 if small else 0.15), f"widths in the ratio {widths:.2f}")
    yield Result(
        work=f"{', '.join(METRICS)}; {rows:,} rows, {groups} groups",
        ours=seconds,
        against=f"fairlearn's `MetricFrame`, `n_boot=1000` scaled from {TIMED_AT}",
        theirs=peer_seconds,
        at_least=1000,
        checked=f"values to 1e-12, mean ratio of widths {widths:.2f}",
    )
