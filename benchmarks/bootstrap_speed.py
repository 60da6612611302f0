"""Time the bootstrap of ROC AUC and average precision against its peers.

    python benchmarks/bootstrap_speed.py [--rows 100000]

Peers are timed on fewer resamples, at two sizes, and extended along that line to 1,000, so their
fixed costs are not multiplied. Their answers are checked against auditkit's.
"""

import argparse
import time
import tracemalloc
from functools import partial

import numpy as np
import rapidstats
from scipy.stats import bootstrap
from sklearn.metrics import average_precision_score, roc_auc_score

import auditkit as ak

RESAMPLES = 1000
PEER_ROWS = 10_000_000  # Rows times resamples that a peer is given.


def timed(work, repeats=1):
    """The shortest of some runs, and the result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def extended(work, most):
    """A peer's time for all the resamples, and its result on `most` of them."""
    fewest = most // 5
    work(2)
    short, _ = timed(partial(work, fewest))
    long, result = timed(partial(work, most))
    return long + (long - short) / (most - fewest) * (RESAMPLES - most), result


def with_scipy(statistic, columns, n_resamples):
    found = bootstrap(
        columns, statistic, n_resamples=n_resamples, paired=True, batch=1, method="percentile"
    )
    return statistic(*columns), found.standard_error


def with_rapidstats(y, models, n_resamples):
    engine = rapidstats.Bootstrap(iterations=n_resamples, method="standard", seed=0)
    low, value, high = [engine.roc_auc(y, scores) for scores in models][-1]
    return value, (high - low) / (2 * 1.96)


def report(work, peer, ours, seconds, peer_work, most):
    peer_seconds, (value, error) = extended(peer_work, most)
    # A standard error from B resamples is itself uncertain by 1 / sqrt(2B).
    assert abs(error / ours.standard_error - 1) < 4 / np.sqrt(2 * most), (error, ours)
    assert abs(value - ours.value) < 1e-6, (value, ours)
    print(
        f"| {work} | {seconds:.3f} s | {peer}, from {most} resamples | {peer_seconds:.1f} s "
        f"| {peer_seconds / seconds:,.0f}× |"
    )


def peak_megabytes(work):
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--rows", type=int, default=100_000)
    rows = parser.parse_args().rows
    rng = np.random.default_rng(0)
    y, shared = rng.random(rows) < 0.1, rng.normal(size=rows)
    old, new = (gap * y + 0.9 * shared + 0.44 * rng.normal(size=rows) for gap in (2.33, 2.40))
    most = min(max(PEER_ROWS // rows, 10), RESAMPLES)

    paired = partial(ak.compare, y, {"old": old, "new": new}, method="bootstrap")
    single = partial(ak.estimate, y, new, metric="average_precision", method="bootstrap")
    print(
        f"{rows:,} rows, {RESAMPLES:,} resamples. First call, with numba: {timed(paired)[0]:.1f} s"
    )
    print("\n| work | auditkit | peer | peer's time | ratio |\n|---|---|---|---|---|")
    seconds, found = timed(paired, repeats=7)
    rapid = partial(with_rapidstats, y, [old, new])
    report("paired AUC", "rapidstats", found.estimates["new"], seconds, rapid, most)
    gap = partial(
        with_scipy, lambda y, a, b: roc_auc_score(y, b) - roc_auc_score(y, a), (y, old, new)
    )
    report("paired AUC", "SciPy", found.differences["new"], seconds, gap, most)
    seconds, found = timed(single, repeats=7)
    area = partial(with_scipy, average_precision_score, (y, new))
    report("average precision", "SciPy", found, seconds, area, most)

    print(f"\nPaired DeLong: {timed(partial(paired, method='delong'), repeats=3)[0]:.3f} s")
    for n_resamples in (RESAMPLES, 10 * RESAMPLES):
        peak = peak_megabytes(partial(paired, n_resamples=n_resamples))
        print(f"Peak array memory at {n_resamples:,} resamples: {peak:.1f} MB")


if __name__ == "__main__":
    main()
