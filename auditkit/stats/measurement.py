"""A metric's value together with how it would vary from sample to sample."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from auditkit.data.blocks import length
from auditkit.data.sample import Array, Sample
from auditkit.errors import sentences
from auditkit.metrics.averages import Average
from auditkit.metrics.quantile import Quantile
from auditkit.metrics.statistic import Statistic
from auditkit.stats import intervals
from auditkit.stats.intervals import Limits
from auditkit.stats.results import Estimate
from auditkit.stats.units import Units

# With fewer rows than this in a class, DeLong's variance is too noisy to be trusted alone.
_LARGE_CLASS = 100
_ROUNDING = 1e-12
SKEWED = ("mean", "root", "r2")


@dataclass(frozen=True, eq=False, kw_only=True)
class Measurement:
    """A statistic, and a vector of deviations whose length is its standard error.

    Measurements taken together share the axes of that vector, so the dot product of two is their
    covariance. The axes are units, resamples, or directions with no meaning of their own. Where
    rows were merged into bins, `offset` leads from the statistic to a finer value, which is still
    off by at most `slack`.
    """

    sample: Sample
    statistic: Statistic
    bounds: Limits
    rows: Units
    units: Units
    deviations: Array
    degrees: float
    method: str
    skewness: float = 0.0
    offset: float = 0.0
    slack: float = 0.0
    replicates: Array | None = field(default=None, repr=False)
    note: str | None = None

    @property
    def value(self) -> float:
        return self.statistic.value + self.offset

    @cached_property
    def error(self) -> float:
        error = length(self.deviations)
        return 0.0 if error < _ROUNDING * abs(self.value) else error

    @property
    def is_stuck(self) -> bool:
        """Whether it sits at a bound, where a standard error of zero says nothing."""
        return self.error == 0 and bool(np.isclose(self.value, self.bounds, 0, _ROUNDING).any())

    def estimate(self, alpha: float = 0.05) -> Estimate:
        """The value and its interval."""
        flat = "The rows show no variation, so the standard error is degenerate."
        note = sentences(
            self.statistic.note, self.note, self.statistic.caveat, None if self.error else flat
        )
        note = sentences(note, binning_note(self.slack))
        n = self.rows.count(self.statistic.mass)
        method = "robson-whitlock" if self.statistic.shape == "maximum" else self.method
        return Estimate(self.value, *self.limits(alpha), self.error, method, n, note)

    def limits(self, alpha: float) -> Limits:
        """The interval that misses the truth with probability `alpha`."""
        if np.isnan(self.error):
            return np.nan, np.nan
        critical = intervals.critical_value(alpha, self.degrees)
        match self.statistic.shape:
            case "auc":
                low, high = self._auc_limits(critical)
            case "proportion" | "f1" | "bounded":
                low, high = self._score_limits(critical)
            case _ if self.is_stuck and np.isfinite(self.bounds).all():
                low, high = self._score_limits(critical)
            case shape if shape in SKEWED:
                low, high = self._skewed_limits(critical)
            case "rough" if self.replicates is not None and self.error:
                # Go further into the tails by as much as few entities have widened the error.
                tail = ndtr(-critical * self.error / np.nanstd(self.replicates, ddof=1))
                low, high = np.nanquantile(self.replicates, [tail, 1 - tail], method="weibull")
                low, high = low + self.offset, high + self.offset
            case "maximum":
                low, high = self.value, self.value + (1 / alpha - 1) * _top_gap(self.statistic)
            case _:
                low, high = self._symmetric_limits(critical)
        lowest, highest = self.bounds
        low, high = low - self.slack, high + self.slack
        return float(min(max(low, lowest), self.value)), float(max(min(high, highest), self.value))

    @cached_property
    def _trials(self) -> float:
        """The effective number of rows in the denominator."""
        return self._counted.effective_count(self.statistic.tried)

    @cached_property
    def _others(self) -> float:
        return self._counted.effective_count(self.statistic.untried)

    @property
    def _counted(self) -> Units:
        """With no variation to learn the clustering from, it is taken to be total."""
        return self.rows if self.error else self.units

    def _auc_limits(self, critical: float) -> Limits:
        low, high = intervals.logit_limits(self.value, self.error, critical)
        sizes = self._trials, self._others
        if min(sizes) >= _LARGE_CLASS and self.error:
            return low, high
        wide_low, wide_high = intervals.hanley_mcneil_limits(self.value, sizes, critical)
        return min(low, wide_low), max(high, wide_high)

    def _score_limits(self, critical: float) -> Limits:
        """Wilson's interval, on as many trials as would give this standard error."""
        statistic, (lowest, highest) = self.statistic, self.bounds
        span = highest - lowest
        share, variance = (self.value - lowest) / span, (self.error / span) ** 2
        trials = self._trials
        if statistic.shape == "f1":  # F1 is 2J / (1 + J), where J = TP / (TP + FP + FN).
            share, variance = share / (2 - share), variance * 4 / (2 - share) ** 4
        if statistic.shape == "bounded":
            variance += statistic.unseen_variance() / span**2
        if variance and _ROUNDING < share < 1 - _ROUNDING:
            implied = share * (1 - share) / variance
            trials = implied if statistic.shape == "bounded" else min(trials, implied)
        low, high = intervals.wilson_limits(share, trials, critical)
        if statistic.shape == "f1":
            return 2 * low / (1 + low), 2 * high / (1 + high)
        return lowest + span * low, lowest + span * high

    def _skewed_limits(self, critical: float) -> Limits:
        value, error, skewness = self.value, self.error, self.skewness
        if self.statistic.shape == "root":
            low, high = intervals.skewed_limits(value**2, 2 * value * error, skewness, critical)
            return np.sqrt(max(low, 0)), np.sqrt(high)
        if self.statistic.shape == "r2" and value < 1:
            low, high = intervals.skewed_limits(0, error / (1 - value), -skewness, critical)
            return 1 - (1 - value) * np.exp(min(high, 300)), 1 - (1 - value) * np.exp(low)
        return intervals.skewed_limits(value, error, skewness, critical)

    def _symmetric_limits(self, critical: float) -> Limits:
        low = self.value - critical * self.error - self.statistic.bias
        high = self.value + critical * self.error
        if self.replicates is None:
            return low, high
        # The resamples show the range of a function that declares none.
        drawn = self.replicates + self.offset
        return max(low, np.nanmin(drawn)), min(high, np.nanmax(drawn))


def binning_note(slack: float) -> str | None:
    if not slack:
        return None
    step = 10.0 ** np.floor(np.log10(slack) - 1)
    most = np.ceil(slack / step) * step
    return f"Binning moves the value by at most {most:.2g}, which the interval allows for."


def _top_gap(statistic: Statistic) -> float:
    """The step from the largest value down to the next (Robson and Whitlock, 1964)."""
    if isinstance(statistic, Average):
        return sum(part.weight * _top_gap(part.statistic) for part in statistic.parts)
    assert isinstance(statistic, Quantile)
    next_down = statistic.greatest_below(statistic.value)
    return 0.0 if next_down is None else statistic.value - next_down
