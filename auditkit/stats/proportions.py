"""The test of a count of successes whose chances differ."""

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import gammaincc, ndtr

from auditkit.data.sample import Array

_EXACT_UP_TO_VARIANCE = 25


def poisson_binomial_tail(k: float, probabilities: ArrayLike) -> float:
    """The chance of at least `k` successes in independent trials with these probabilities."""
    p = np.asarray(probabilities, dtype=float)
    k = int(np.ceil(k - 1e-9))
    if not 0 < k <= len(p):
        return float(k <= 0)
    variance = float(p @ (1 - p))
    if variance <= _EXACT_UP_TO_VARIANCE:
        return _exact_tail(k, p)
    # A gamma with the same three moments. The plain normal is too thin in the tail that matters.
    z = (k - 0.5 - p.sum()) / np.sqrt(variance)
    skewness = float((p * (1 - p)) @ (1 - 2 * p)) / variance**1.5
    if skewness < 1e-3:
        return float(ndtr(-z))
    shape = 4 / skewness**2
    return float(gammaincc(shape, max(shape + z * np.sqrt(shape), 0)))


def _exact_tail(k: int, p: Array) -> float:
    # Likely trials are counted by their failures, so that both counts stay small.
    likely = p > 0.5
    successes, failures = _small_count(p[~likely]), _small_count(1 - p[likely])
    chances = np.convolve(successes, failures[::-1])
    fewest = int(likely.sum()) - (len(failures) - 1)
    return float(min(chances[max(k - fewest, 0) :].sum(), 1))


def _small_count(p: Array) -> Array:
    """The distribution of a count whose mean is at most 50, cut off at 255."""
    chances = np.column_stack([1 - p, p]) if len(p) else np.ones((1, 1))
    while len(chances) > 1:
        width = chances.shape[1]
        if len(chances) % 2:
            chances = np.vstack([chances, np.eye(1, width)])
        merged = np.zeros((len(chances) // 2, 2 * width - 1))
        for count in range(width):
            merged[:, count : count + width] += chances[::2, count, None] * chances[1::2]
        chances = merged[:, :256]
    distribution: Array = chances[0]
    return distribution
