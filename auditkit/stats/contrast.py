"""The difference between two measurements that were taken together."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from auditkit.data.sample import Array
from auditkit.errors import sentences
from auditkit.stats.intervals import Limits, critical_value, two_sided_p
from auditkit.stats.measurement import Measurement, binning_note
from auditkit.stats.results import Difference
from auditkit.stats.vectors import dot, length


@dataclass(frozen=True, eq=False)
class Contrast:
    """`other` minus `baseline`."""

    baseline: Measurement
    other: Measurement

    @property
    def value(self) -> float:
        value = self.other.value - self.baseline.value
        return 0.0 if abs(value) < 1e-13 * abs(self.baseline.value) else value

    @cached_property
    def deviations(self) -> Array:
        deviations: Array = self.other.deviations - self.baseline.deviations
        return deviations

    @cached_property
    def error(self) -> float:
        error = length(self.deviations)
        return 0.0 if error < 1e-12 * max(abs(self.baseline.value), self.baseline.error) else error

    @property
    def degrees(self) -> float:
        return min(self.baseline.degrees, self.other.degrees)

    @property
    def _slack(self) -> float:
        return self.baseline.slack + self.other.slack

    def difference(self, alpha: float = 0.05) -> Difference:
        """The value, its interval and its test."""
        sides = (self.baseline, self.other)
        notes = [(side.statistic.note, side.note, side.statistic.caveat) for side in sides]
        flat = None if self.error else "The difference does not vary over these rows."
        held = np.add(*(side.rows.total(side.statistic.mass) for side in sides))
        method = self.other.method
        if method == "wilson":
            method = "newcombe" if self._is_lopsided else "t"
        return Difference(
            self.value,
            *self.limits(alpha),
            self.error,
            method,
            self.other.rows.count_where(held > 0),
            sentences(*notes[0], *notes[1], flat, binning_note(self._slack)),
            p_value=self.p_value,
        )

    def limits(self, alpha: float) -> Limits:
        """The interval that misses the true difference with probability `alpha`."""
        if np.isnan(self.error):
            return np.nan, np.nan
        if self._is_lopsided:
            down, up = self._recovered_margins(alpha)
        else:
            down = up = critical_value(alpha, self.degrees) * self.error + self._slack
        span = self.other.bounds[1] - self.other.bounds[0]
        return max(self.value - down, -span), min(self.value + up, span)

    @cached_property
    def p_value(self) -> float:
        if np.isnan(self.error) or not self._is_lopsided:
            return two_sided_p(max(abs(self.value) - self._slack, 0), self.error, self.degrees)
        # The least alpha whose interval leaves zero out, so that test and interval agree.
        from scipy.optimize import brentq

        def slack(log_alpha: float) -> float:
            return self._recovered_margins(np.exp(log_alpha))[self.value < 0] - abs(self.value)

        least, most = np.log(1e-16), np.log(0.999)
        if slack(most) >= 0:
            return 1.0
        return 1e-16 if slack(least) <= 0 else float(np.exp(brentq(slack, least, most, xtol=1e-4)))

    @cached_property
    def _is_lopsided(self) -> bool:
        """Whether value ± error would mislead: near a bound, or with no rows to pair."""
        first, second = self.baseline, self.other
        if self.error == 0 and all(
            np.array_equal(getattr(first.sample, name), getattr(second.sample, name))
            for name in ("y", "scores", "predictions")
        ):
            return False
        paired = dot(*(side.rows.total(side.statistic.mass) for side in (first, second)))
        counted = first.statistic.shape in ("proportion", "f1")
        return counted or not paired or first.is_stuck or second.is_stuck

    def _recovered_margins(self, alpha: float) -> Limits:
        """Combine the two sides' own intervals (Newcombe, 1998; Zou and Donner, 2008)."""
        first, second = self.baseline, self.other
        scale = first.error * second.error
        correlation = dot(first.deviations, second.deviations) / scale if scale else 0.0
        first_low, first_high = np.subtract(first.limits(alpha), first.value)
        second_low, second_high = np.subtract(second.limits(alpha), second.value)

        def combined(a: float, b: float) -> float:
            return float(np.sqrt(max(a**2 + b**2 - 2 * correlation * abs(a * b), 0)))

        return combined(second_low, first_high), combined(second_high, first_low)
