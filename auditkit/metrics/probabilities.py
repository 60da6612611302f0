"""Metrics of predicted probabilities. All are undefined for scores that are not probabilities."""

from functools import partial

import numpy as np

from auditkit.data.blocks import summed
from auditkit.data.sample import Array, Sample
from auditkit.metrics.defining import metric
from auditkit.metrics.metric import CLASSIFICATION
from auditkit.metrics.statistic import Statistic, Tally, Totals, mean_of, ratio

_of_probabilities = partial(metric, direction="lower", tasks=CLASSIFICATION, uses="probabilities")


@_of_probabilities(bounds=(0, np.inf), is_loss=True, symmetric=True)
def log_loss(sample: Sample) -> Statistic:
    """Mean of -ln(probability given to the true class). A probability of 0 counts as 2.2e-16.

    Examples
    --------
    >>> round(log_loss(["low", "high"], {"low": [0.8, 0.4], "high": [0.2, 0.6]}), 3)
    0.367
    """
    return mean_of(sample, _surprises)


@_of_probabilities(bounds=(0, 2), is_loss=True, symmetric=True)
def brier(sample: Sample) -> Statistic:
    """Mean squared error of the probabilities: 0 to 1, or summed over more classes 0 to 2.

    Examples
    --------
    >>> round(brier([0, 0, 0], [0.1, 0.2, 0.7]), 3)
    0.18
    """
    return mean_of(sample, _squared_misses)


@_of_probabilities(bounds=(0, 1))
def ece(sample: Sample, *, bins: int = 10) -> Statistic:
    """Expected calibration error: the mean gap between probability and outcome, over equal bins.

    With more than two classes it compares the highest probability with how often that class is
    right. Noise raises it, so it is above 0 even for a calibrated model.

    Examples
    --------
    >>> ece([0, 1, 1, 1], [0.25, 0.75, 0.75, 0.75])
    0.25
    """

    def gaps_and_sizes(rows: Sample) -> tuple[tuple[Array, Array], Tally]:
        probability, outcome = forecasts(rows)
        at = probability_bins(probability, bins)
        return (at, outcome - probability), (at, 1.0)

    def moments(rows: Sample) -> Array:
        (at, gaps), _ = gaps_and_sizes(rows)
        weighed = rows.mass * gaps
        squares = weighed**2 / np.maximum(rows.observations, 1)
        return np.array([np.bincount(at, values, bins) for values in (weighed, squares)])

    totals, variances = summed(moments, sample)
    # Noise inflates a gap by the mean of a half-normal where the true gap is near zero, and not
    # at all where it is large.
    squared_z = np.nan_to_num(ratio(totals**2, variances))
    return Totals(
        mass=sample.mass,
        rows=sample,
        tallies=gaps_and_sizes,
        width=bins,
        combine=lambda gap, size: ratio((gap * np.sign(gap.real)).sum(-1), size.sum(-1)),
        shape="symmetric",
        bias=np.sqrt(2 / np.pi * variances) @ np.exp(-squared_z / 2) / sample.mass.sum(),
    )


def forecasts(sample: Sample) -> tuple[Array, Array]:
    """Each row's probability of the positive (or the likeliest) class, and whether it came true."""
    scores = sample.scored
    if scores.ndim == 1:
        return scores, sample.y
    return scores.max(axis=1), (scores.argmax(axis=1) == sample.y).astype(np.int64)


def probability_bins(probability: Array, bins: int) -> Array:
    """Which of `bins` equal parts of [0, 1] each lies in. An edge belongs to the part below."""
    return np.searchsorted(np.linspace(0, 1, bins + 1)[1:-1], probability)


def _surprises(sample: Sample) -> Array:
    scores = sample.scored
    if scores.ndim == 1:
        given = np.where(sample.y == 1, scores, 1 - scores)
    else:
        given = scores[np.arange(len(sample)), sample.y]
    return np.asarray(-np.log(np.maximum(given, np.finfo(float).eps, dtype=float)))


def _squared_misses(sample: Sample) -> Array:
    scores = sample.scored
    if scores.ndim == 1:
        return np.asarray((scores - sample.y) ** 2)
    truth = sample.y[:, None] == np.arange(scores.shape[1])
    return np.asarray(((scores - truth) ** 2).sum(axis=1))
