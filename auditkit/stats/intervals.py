"""Interval formulas, each from a value, its standard error and a critical value."""

import math

from scipy.special import expit, logit, ndtri, stdtr, stdtrit

Limits = tuple[float, float]


def critical_value(alpha: float, degrees: float = math.inf) -> float:
    """How many standard errors leave `alpha` in the two tails together."""
    return float(-ndtri(alpha / 2) if math.isinf(degrees) else -stdtrit(degrees, alpha / 2))


def two_sided_p(value: float, error: float, degrees: float = math.inf) -> float:
    """The chance of a value this far from zero, if zero is the truth."""
    if error == 0:
        return float(value == 0)
    return float(2 * stdtr(degrees, -abs(value) / error))


def wilson_limits(share: float, trials: float, critical: float) -> Limits:
    """Wilson's (1927) score interval for a proportion."""
    pull = critical**2 / trials
    half = math.sqrt(pull * max(share * (1 - share), 0) + pull**2 / 4)
    return (share + pull / 2 - half) / (1 + pull), (share + pull / 2 + half) / (1 + pull)


def logit_limits(share: float, error: float, critical: float) -> Limits:
    """A symmetric interval on the scale of log odds."""
    if not 0 < share < 1:
        return share, share
    half = critical * error / (share * (1 - share))
    return float(expit(logit(share) - half)), float(expit(logit(share) + half))


def hanley_mcneil_limits(auc: float, sizes: Limits, critical: float) -> Limits:
    """Every AUC whose own Hanley-McNeil variance makes this one plausible (Newcombe, 2006)."""
    m, n = sizes

    def is_plausible(truth: float) -> bool:
        shape = (1 - truth) / (2 - truth) + truth / (1 + truth)
        variance = truth * (1 - truth) / (m * n) * (1 + ((m + n) / 2 - 1) * shape)
        return (auc - truth) ** 2 <= critical**2 * variance

    def edge(outside: float) -> float:
        inside = auc
        for _ in range(45):
            middle = (inside + outside) / 2
            inside, outside = (middle, outside) if is_plausible(middle) else (inside, middle)
        return inside

    return edge(0.0), edge(1.0)


def skewed_limits(value: float, error: float, skewness: float, critical: float) -> Limits:
    """Hall's (1992) transformation: the bootstrap-t's correction for skew, without resampling.

    `skewness` is that of the estimate, not of one row.
    """
    if abs(skewness) < 1e-6:
        return value - critical * error, value + critical * error

    def studentised(quantile: float) -> float:
        return 3 / skewness * (math.cbrt(1 + skewness * (quantile - skewness / 6)) - 1)

    return value - error * studentised(critical), value - error * studentised(-critical)
