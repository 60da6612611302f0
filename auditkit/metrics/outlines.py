"""Binary samples merged to a few scores, for tables and charts that need no more."""

import numpy as np

from auditkit.data.blocks import binned_sums, summed
from auditkit.data.sample import Array, Sample
from auditkit.errors import UndefinedMetric
from auditkit.metrics.statistic import ratio
from auditkit.metrics.sweep import Sweep


def outline(sample: Sample, steps: int) -> Sample:
    """The rows merged, so that the ROC curve keeps only its points around these even steps.

    On each axis, what lies between two kept points is within one step of both. The curves of the
    result pass through points of the sample's.
    """
    require_binary(sample)
    sweep, points = Sweep(sample), []
    totals = binned_sums(sample.y, sample.mass, 2)[::-1, None]
    for cuts, *flagged in sweep.stretches():
        is_step = np.diff(np.floor(ratio(steps * np.array(flagged), totals))).sum(axis=0) != 0
        is_kept = is_step | np.append(is_step[1:], True)
        cuts, *flagged = (side[1:][is_kept] for side in (cuts, *flagged))
        points.append([sweep.thresholds(cuts), *flagged])
    thresholds, tp, fp = np.hstack(points)
    return _of_masses(sample, thresholds, np.diff([fp, tp], prepend=0))


def rounded_down(sample: Sample, thresholds: Array) -> Sample:
    """The rows merged, with each score lowered to the next of these thresholds."""
    edges = np.unique(thresholds)
    return _of_masses(sample, np.append(-np.inf, edges), masses_from(sample, edges))


def masses_from(sample: Sample, edges: Array) -> Array:
    """The masses of the negatives, and of the positives, below the edges and from each up."""
    require_binary(sample)
    width = len(edges) + 1

    def sums(rows: Sample) -> Array:
        at = np.searchsorted(edges, rows.scored, side="right")
        return np.bincount(rows.y * width + at, rows.mass, 2 * width)

    return np.asarray(summed(sums, sample)).reshape(2, width)


def _of_masses(like: Sample, scores: Array, masses: Array) -> Sample:
    """A negative and a positive row at each score, with these two lines of masses."""
    weights, counts = (None, masses.ravel()) if like.weights is None else (masses.ravel(), None)
    y = np.repeat([0, 1], len(scores))
    return Sample("binary", y, np.tile(scores, 2), None, like.classes, weights, counts)


def require_binary(sample: Sample) -> None:
    if sample.task != "binary":
        raise UndefinedMetric(f"This needs two classes, but the task is {sample.task}.")
