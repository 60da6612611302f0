"""Metrics of predicted quantities, and of density models."""

from dataclasses import replace
from functools import partial

import numpy as np

from auditkit.data.blocks import Derived, blocks, dot, summed, weighted_mean
from auditkit.data.sample import Array, Sample
from auditkit.errors import UndefinedMetric
from auditkit.metrics.defining import metric
from auditkit.metrics.grouping import Builder
from auditkit.metrics.ordering import quantiles
from auditkit.metrics.quantile import Quantile
from auditkit.metrics.statistic import Statistic, Tally, Totals, mean_of, ratio

# With normal errors the worst 1% of rows hold about 8% of the squared error.
_HEAVY_TAIL = 0.2

_of_values = partial(metric, tasks=("regression",), uses="predictions")
_of_errors = _of_values(direction="lower", bounds=(0, np.inf), is_loss=True)


@_of_errors
def mse(sample: Sample) -> Statistic:
    """Mean squared error.

    Examples
    --------
    >>> mse([10, 10], [0, 20])
    100.0
    """
    return _squared_error(sample)


@_of_errors
def rmse(sample: Sample) -> Statistic:
    """Square root of the mean squared error, in the units of the target.

    Examples
    --------
    >>> rmse([10, 10], [0, 20])
    10.0
    """
    squared = _squared_error(sample)
    if squared.value == 0:
        return squared
    return replace(squared, combine=lambda total, size: np.sqrt(ratio(total, size)), shape="root")


@_of_errors
def mae(sample: Sample) -> Statistic:
    """Mean absolute error.

    Examples
    --------
    >>> mae([10, 10], [9, 13])
    2.0
    """
    return mean_of(sample, _absolute_errors)


def _centred_in_strata(build: Builder, sample: Sample, strata: Array) -> Statistic:
    codes, mass = np.unique(strata, return_inverse=True)[1], sample.mass

    def centred(values: Array) -> Array:
        means = np.nan_to_num(ratio(np.bincount(codes, mass * values), np.bincount(codes, mass)))
        return np.where(np.isclose(values, means[codes], 1e-12, 0), 0, values - means[codes])

    y, predictions = centred(sample.y), centred(sample.predicted)
    return build(replace(sample, y=y, predictions=predictions, strata=None))


@_of_values(direction="higher", bounds=(-np.inf, 1), within_strata=_centred_in_strata)
def r2(sample: Sample) -> Statistic:
    """Share of the target's variance explained: 1 - MSE / variance. Undefined if it is constant.

    Examples
    --------
    >>> r2([1, 2, 3], [1, 2, 4])
    0.5
    """
    has_mass = sample.mass > 0
    if not (has_mass & (sample.y != sample.y[has_mass.argmax()])).any():
        raise UndefinedMetric("The target is constant.")
    mean = weighted_mean(sample.y, sample.mass)

    def tallies(rows: Sample) -> list[Tally]:
        y = rows.y - mean
        return [(0, _squared_errors(rows)), (0, y**2), (0, y), (0, 1.0)]

    def explained(errors: Array, squares: Array, total: Array, size: Array) -> Array:
        spread = squares - ratio(total**2, size)
        return 1 - ratio(errors, np.where(spread.real > 1e-12 * squares.real, spread, 0))

    return replace(_squared_error(sample), tallies=tallies, combine=explained, shape="r2")


@_of_errors
def max_error(sample: Sample) -> Statistic:
    """Largest absolute error among the rows that have any weight.

    Examples
    --------
    >>> max_error([10, 10], [9, 13])
    3.0
    """
    caveat = "A maximum grows with the sample, and its interval assumes that errors have a limit."
    errors = Derived(_absolute_errors, (sample,))
    return Quantile(mass=sample.mass, values=errors, share=1, shape="maximum", caveat=caveat)


@_of_errors
def error_quantile(sample: Sample, *, quantile: float = 0.9) -> Statistic:
    """The least absolute error that this share of the rows does not exceed.

    Examples
    --------
    >>> error_quantile([0, 0, 0, 0], [1, 2, 3, 40], quantile=0.75)
    3.0
    """
    errors = Derived(_absolute_errors, (sample,))
    return Quantile(mass=sample.mass, values=errors, share=quantile, shape="rough")


@metric(direction="higher", bounds=(-np.inf, np.inf), tasks=("density",), uses="scores")
def mean_log_likelihood(sample: Sample) -> Statistic:
    """Mean of the log-likelihoods that a density model gives to the rows.

    Examples
    --------
    >>> mean_log_likelihood([-1.0, -2.0])
    -1.5
    """
    return mean_of(sample, lambda rows: rows.scored)


def share_of_squared_error(sample: Sample, worst: float) -> float:
    """The share of the squared error held by this share of the rows, the worst ones."""
    return _share_at_most(sample, worst, sample)


def _share_at_most(sample: Sample, worst: float, guide: Sample) -> float:
    """An upper bound on `share_of_squared_error`, which is exact if `guide` is the sample."""
    cut = quantiles(Derived(_squared_errors, (guide,)), guide.mass, 1 - worst)

    def sums(rows: Sample) -> Array:
        squares = _squared_errors(rows)
        return np.array([dot(squares, rows.mass), dot(np.maximum(squares - cut, 0), rows.mass)])

    # Each of the worst rows holds as much as the least of them, and what it has beyond that.
    total, beyond = summed(sums, sample)
    return float((worst * sample.mass.sum() * cut + beyond) / total) if total else 0.0


def _absolute_errors(sample: Sample) -> Array:
    return np.asarray(abs(np.subtract(sample.predicted, sample.y, dtype=float)))


def _squared_errors(sample: Sample) -> Array:
    return np.asarray(np.subtract(sample.predicted, sample.y, dtype=float) ** 2)


def _squared_error(sample: Sample) -> Totals:
    statistic = mean_of(sample, _squared_errors)
    step = len(blocks(len(sample)))  # A block's worth of rows can rule a heavy tail out.
    if step > 1 and _share_at_most(sample, 0.01, sample.take(slice(0, None, step))) <= _HEAVY_TAIL:
        return statistic
    if (share := share_of_squared_error(sample, 0.01)) > _HEAVY_TAIL:
        caveat = (
            f"The worst 1% of rows hold {share:.0%} of the squared error, so the interval is "
            "unreliable. Read mae beside it."
        )
        return replace(statistic, caveat=caveat)
    return statistic
