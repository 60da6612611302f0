"""The bootstrap of rank metrics."""

from functools import partial

import numpy as np
import scipy.stats
from sklearn.metrics import average_precision_score

import auditkit as ak
from benchmarks.speed.predictions import two_models
from benchmarks.speed.results import Result, require, same_spread
from benchmarks.speed.timing import peak_megabytes, scaled, timed

PEERS = ("rapidstats",)
RESAMPLES = 1000


def run(small):
    # Rows, and the resamples on which a slow peer is timed.
    sizes = [(2000, 50)] if small else [(100_000, 100), (1_000_000, 25)]
    for rows, timed_at in sizes:
        yield from paired_auc(rows, timed_at)
    yield average_precision(*sizes[0])
    yield memory(sizes[0][0], 100 if small else RESAMPLES)


def paired_auc(rows, timed_at):
    import rapidstats

    y, old, new = two_models(rows)
    ours = partial(ak.compare, y, {"old": old, "new": new}, method="bootstrap")
    seconds, found = timed(ours, repeats=7)
    # The peer's few resamples would miss an error that is half too large, and it cannot pair.
    delong = ours(method="delong")
    for kind in ("estimates", "differences"):
        for name, exact in getattr(delong, kind).items():
            require_same(getattr(found, kind)[name], exact.value, exact.standard_error, RESAMPLES)

    def theirs(sampling, n_resamples):
        engine = rapidstats.Bootstrap(
            n_resamples, method="standard", sampling_method=sampling, seed=0
        )
        return [engine.roc_auc(y, scores) for scores in (old, new)]

    for sampling, mode in (("multinomial", "default"), ("poisson", "Poisson")):
        peer_seconds, limits = scaled(partial(theirs, sampling), timed_at, RESAMPLES)
        for estimate, (low, value, high) in zip(found.estimates.values(), limits, strict=True):
            require_same(estimate, value, (high - low) / (2 * 1.96), timed_at)
        yield Result(
            work=f"paired AUC, {rows:,} rows",
            ours=seconds,
            against=f"rapidstats, {mode} sampling, both models, scaled from {timed_at} resamples",
            theirs=peer_seconds,
            at_least=200,
            checked="AUCs to 1e-6, errors within chance of the peer's and of DeLong's",
        )


def average_precision(rows, timed_at):
    y, _, scores = two_models(rows)
    ours = partial(ak.estimate, y, scores, metric="average_precision", method="bootstrap")
    seconds, found = timed(ours, repeats=7)

    def theirs(n_resamples):
        options = {"n_resamples": n_resamples, "paired": True, "batch": 1, "method": "percentile"}
        spread = scipy.stats.bootstrap(
            (y, scores), average_precision_score, random_state=0, **options
        )
        return average_precision_score(y, scores), spread.standard_error

    peer_seconds, (value, error) = scaled(theirs, timed_at, RESAMPLES)
    require_same(found, value, error, timed_at)
    return Result(
        work=f"average precision, {rows:,} rows",
        ours=seconds,
        against=f"`scipy.stats.bootstrap` with scikit-learn, scaled from {timed_at} resamples",
        theirs=peer_seconds,
        at_least=150,
        checked="value to 1e-6, error within chance",
    )


def memory(rows, n_resamples):
    y, old, new = two_models(rows)
    paired = partial(ak.compare, y, {"old": old, "new": new}, method="bootstrap")
    few, many = (partial(paired, n_resamples=n) for n in (n_resamples, 10 * n_resamples))
    first, second = few().estimates["new"], many().estimates["new"]
    require_same(second, first.value, first.standard_error, n_resamples)
    return Result(
        work=f"peak arrays of paired AUC, {rows:,} rows, {10 * n_resamples:,} resamples",
        ours=peak_megabytes(many),
        against=f"{n_resamples:,} resamples",
        theirs=peak_megabytes(few),
        unit="MB",
        at_most=1.1,
        checked="AUC to 1e-6, error within chance",
    )


def require_same(estimate, value, error, n_resamples):
    agreed = np.isclose(value, estimate.value, 0, 1e-6)
    agreed &= same_spread(error, estimate.standard_error, n_resamples)
    require(agreed, f"{value} ± {error} against {estimate}")
