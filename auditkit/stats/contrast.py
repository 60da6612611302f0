"""The difference between two measurements that were taken together."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from auditkit.data.blocks import dot, in_pieces, length
from auditkit.data.sample import Array, extreme_exponent, moderated
from auditkit.errors import sentences
from auditkit.stats.intervals import Limits, critical_value, two_sided_p
from auditkit.stats.measurement import Measurement, binning_note
from auditkit.stats.results import Difference


@dataclass(frozen=True, eq=False)
class Contrast:
    """`other` minus `baseline`. Sides that share no unit may have been measured `apart`."""

    baseline: Measurement
    other: Measurement
    apart: bool = False

    @property
    def value(self) -> float:
        value = self.other.value - self.baseline.value
        return 0.0 if abs(value) < 1e-13 * abs(self.baseline.value) else value

    @property
    def deviations(self) -> Array:
        deviations: Array = self.other.deviations - self.baseline.deviations
        return deviations

    @cached_property
    def error(self) -> float:
        if self.apart:
            return float(np.hypot(self.baseline.error, self.other.error))
        pieces = in_pieces(np.subtract, self.other.deviations, self.baseline.deviations)
        error = length(np.array([length(piece) for _, piece in pieces]))
        return 0.0 if error < 1e-12 * max(abs(self.baseline.value), self.baseline.error) else error

    @property
    def degrees(self) -> float:
        return min(self.baseline.degrees, self.other.degrees)

    @property
    def _slack(self) -> float:
        return self.baseline.slack + self.other.slack

    @cached_property
    def _held(self) -> list[Array]:
        """For each side, whether it has any mass on each row."""
        return [side.rows.holding(side.statistic.mass) for side in (self.baseline, self.other)]

    @property
    def _n_rows(self) -> int:
        if self.apart:
            return sum(s.rows.count(s.statistic.mass) for s in (self.baseline, self.other))
        return self.other.rows.count_where(np.logical_or(*self._held))

    def difference(self, alpha: float = 0.05) -> Difference:
        """The value, its interval and its test."""
        sides = (self.baseline, self.other)
        notes = [(side.statistic.note, side.note, side.statistic.caveat) for side in sides]
        flat = None if self.error else "The difference does not vary over these rows."
        method = self.other.method
        if method == "wilson":
            method = "newcombe" if self._is_lopsided else "t"
        return Difference(
            self.value,
            *self.limits(alpha),
            self.error,
            method,
            self._n_rows,
            sentences(*notes[0], *notes[1], flat, binning_note(self._slack)),
            p_value=self.p_value,
        )

    def limits(self, alpha: float) -> Limits:
        """The interval that misses the true difference with probability `alpha`."""
        if np.isnan(self.error):
            return np.nan, np.nan
        if self._is_lopsided:
            down, up = self.recovered_margins(alpha)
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

        least, most = np.log(1e-16), np.log(0.999)
        if _reach_past_zero(most, self) >= 0:
            return 1.0
        if _reach_past_zero(least, self) <= 0:
            return 1e-16
        # SciPy keeps its function in a cycle, so a closure would hold these rows until collected.
        return float(np.exp(brentq(_reach_past_zero, least, most, (self,), xtol=1e-4)))

    @cached_property
    def _is_lopsided(self) -> bool:
        """Whether value ± error would mislead: near a bound, or with no rows to pair."""
        first, second = self.baseline, self.other
        if self.error == 0 and all(
            np.array_equal(getattr(first.sample, name), getattr(second.sample, name))
            for name in ("y", "scores", "predictions")
        ):
            return False
        paired = not self.apart and np.logical_and(*self._held).any()
        counted = first.statistic.shape in ("proportion", "f1")
        return counted or not paired or first.is_stuck or second.is_stuck

    @cached_property
    def _correlation(self) -> float:
        if self.apart or not (self.baseline.error and self.other.error):
            return 0.0
        first, second = moderated(self.baseline.deviations), moderated(self.other.deviations)
        return dot(first, second) / (length(first) * length(second))

    def recovered_margins(self, alpha: float) -> Limits:
        """Combine the two sides' own intervals (Newcombe, 1998; Zou and Donner, 2008)."""
        first, second = self.baseline, self.other
        first_low, first_high = np.subtract(first.limits(alpha), first.value)
        second_low, second_high = np.subtract(second.limits(alpha), second.value)

        def combined(a: float, b: float) -> float:
            exponent = extreme_exponent(np.array([a, b]))
            a, b = np.ldexp([a, b], -exponent)
            square = a**2 + b**2 - 2 * self._correlation * abs(a * b)
            return float(np.ldexp(np.sqrt(max(square, 0)), exponent))

        return combined(second_low, first_high), combined(second_high, first_low)


def _reach_past_zero(log_alpha: float, contrast: Contrast) -> float:
    return contrast.recovered_margins(np.exp(log_alpha))[contrast.value < 0] - abs(contrast.value)
