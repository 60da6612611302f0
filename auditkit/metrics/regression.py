"""Metrics of predicted quantities, and of density models."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from auditkit.data.sample import Array, Sample
from auditkit.errors import UndefinedMetric
from auditkit.metrics.defining import metric
from auditkit.metrics.grouping import Builder
from auditkit.metrics.ordering import ascending
from auditkit.metrics.statistic import Formula, Statistic, Totals, mean_of, ratio

_of_values = partial(metric, tasks=("regression",), uses="predictions")
_of_errors = _of_values(direction="lower", bounds=(0, np.inf), is_loss=True)

_ROWS_FOR_A_SLOPE = 150
_ROWS_FOR_A_MAXIMUM = 40


@dataclass(frozen=True, eq=False, kw_only=True)
class Quantile(Formula):
    """The least value that at least this share of the mass does not exceed."""

    values: Array
    share: float

    @cached_property
    def order(self) -> Array:
        return ascending(self.values)[0]

    @property
    def bar(self) -> float:
        """The share, lowered so that rounding cannot skip a row."""
        return self.share - 1e-12 if self.share < 1 else 1.0

    def resampled(self, draws: Array) -> Array:
        below = np.cumsum((draws * self.mass)[:, self.order], axis=1)
        at = (below >= below[:, -1:] * self.bar).argmax(axis=1)
        return np.where(below[:, -1] > 0, self.values[self.order[at]], np.nan)

    def influence(self) -> Array | None:
        """That of the share below the value, times the slope of the quantile function there.

        The slope is read over three standard errors each way, which needs many rows. The
        maximum's whole error is laid on its own row.
        """
        if self.share == 1:
            top = self.order[self.mass[self.order] > 0][::-1][:_ROWS_FOR_A_MAXIMUM]
            # A resample lacks each row with probability 1 / e, so no resample need be drawn.
            variance = np.cov(self.values[top], aweights=np.exp(-np.arange(len(top))), ddof=0)
            return np.where(np.arange(len(self.mass)) == top[0], np.sqrt(variance), 0.0)
        spread, total = self.share * (1 - self.share), self.mass.sum()
        rows = total**2 / (self.mass @ self.mass)
        if rows * spread < _ROWS_FOR_A_SLOPE:
            return None
        reach = 3 * np.sqrt(spread / rows)
        below = np.cumsum(self.mass[self.order]) / total
        at = np.searchsorted(below, self.share + np.array([-reach, 0, reach]))
        low, middle, high = self.values[self.order[at]]
        if not low < middle < high:
            return None
        slope = (high - low) / (2 * reach)
        influence: Array = self.mass / total * (self.share - (self.values <= self.value)) * slope
        return influence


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
    return mean_of(sample, abs(_errors(sample)))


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
    mass = sample.mass
    if np.ptp(sample.y[mass > 0]) == 0:
        raise UndefinedMetric("The target is constant.")
    y = sample.y - np.average(sample.y, weights=mass)

    def explained(errors: Array, squares: Array, total: Array, size: Array) -> Array:
        spread = squares - ratio(total**2, size)
        return 1 - ratio(errors, np.where(spread.real > 1e-12 * squares.real, spread, 0))

    squared = _squared_error(sample)
    tallies = [squared.tallies[0], (0, y**2), (0, y), (0, 1.0)]
    return replace(squared, tallies=tallies, combine=explained, shape="r2")


@_of_errors
def max_error(sample: Sample) -> Statistic:
    """Largest absolute error among the rows that have any weight.

    Examples
    --------
    >>> max_error([10, 10], [9, 13])
    3.0
    """
    caveat = "A maximum grows with the sample, and its interval assumes that errors have a limit."
    errors = abs(_errors(sample))
    return Quantile(mass=sample.mass, values=errors, share=1, shape="maximum", caveat=caveat)


@_of_errors
def error_quantile(sample: Sample, *, quantile: float = 0.9) -> Statistic:
    """The least absolute error that this share of the rows does not exceed.

    Examples
    --------
    >>> error_quantile([0, 0, 0, 0], [1, 2, 3, 40], quantile=0.75)
    3.0
    """
    return Quantile(mass=sample.mass, values=abs(_errors(sample)), share=quantile, shape="rough")


@metric(direction="higher", bounds=(-np.inf, np.inf), tasks=("density",), uses="scores")
def mean_log_likelihood(sample: Sample) -> Statistic:
    """Mean of the log-likelihoods that a density model gives to the rows.

    Examples
    --------
    >>> mean_log_likelihood([-1.0, -2.0])
    -1.5
    """
    return mean_of(sample, sample.scored)


def share_of_squared_error(sample: Sample, worst: float) -> float:
    """The share of the squared error held by this share of the rows, the worst ones."""
    squares = _errors(sample) ** 2
    order = ascending(-squares)[0]
    mass = sample.mass[order]
    held = np.cumsum(np.append(0, mass * squares[order]))
    reached = np.cumsum(np.append(0, mass))
    return float(np.interp(worst * reached[-1], reached, held) / held[-1]) if held[-1] else 0.0


def _errors(sample: Sample) -> Array:
    errors: Array = np.subtract(sample.predicted, sample.y, dtype=float)
    return errors


def _squared_error(sample: Sample) -> Totals:
    statistic = mean_of(sample, _errors(sample) ** 2)
    # With normal errors the worst 1% of rows hold about 8%.
    if (share := share_of_squared_error(sample, 0.01)) > 0.2:
        caveat = (
            f"The worst 1% of rows hold {share:.0%} of the squared error, so the interval is "
            "unreliable. Read mae beside it."
        )
        return replace(statistic, caveat=caveat)
    return statistic
