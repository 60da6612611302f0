"""Excess error: what the model gets wrong beyond what its own output foretells.

Rows near the decision boundary are often wrong under any model, so raw error finds a "weak"
slice in nearly every table. Excess error does not.
"""

from dataclasses import dataclass, replace

import numpy as np

from auditkit.analysis.gaps import FEWEST, Gap, count_units
from auditkit.analysis.isotonic import rising_fit
from auditkit.data.blocks import dot, mapped
from auditkit.data.sample import Array, Sample, ones
from auditkit.metrics.ordering import quantiles
from auditkit.metrics.registry import get
from auditkit.stats.means import mean_estimate
from auditkit.stats.measuring import measure
from auditkit.stats.proportions import poisson_binomial_tail
from auditkit.stats.results import Difference, one_sided

_RATE_FLOOR = 0.05
# A quarter more error, as 0.05 is of a typical error rate.
RELATIVE_FLOOR = 0.25
_LEAST_RELATIVE_EXCESS = 0.15
_MOST_EXACT_TRIALS = 1_000_000
_KNOTS = 5


@dataclass(frozen=True, eq=False)
class Errors:
    """Each row's error, and the mean error of rows with the same output.

    An error is 0 or 1 for classes, and the absolute error for a quantity. `floor` is the excess
    that starts to matter: in error rate, or as a share of the expected error.
    """

    sample: Sample
    actual: Array
    expected: Array
    floor: float = _RATE_FLOOR

    @property
    def name(self) -> str:
        return "error rate" if self.sample.classes else "mean absolute error"

    @property
    def quantity(self) -> str:
        return "the excess error rate" if self.sample.classes else "the relative excess error"

    @property
    def variances(self) -> Array:
        """The variance of each row's error, if nothing but the output bears on it."""
        if self.sample.classes:
            # No row is taken to be certain, or one error among such rows would decide a search.
            return np.asarray(np.maximum(self.expected * (1 - self.expected), 0.01))
        spread = np.average((self.actual / self.expected - 1) ** 2, weights=self.sample.mass)
        return np.asarray(spread * self.expected**2)

    def take(self, rows: Array) -> "Errors":
        return Errors(self.sample.take(rows), self.actual[rows], self.expected[rows], self.floor)

    def excess(self) -> Gap | None:
        """The mean error against the expected one, or None if there are too few rows to say."""
        sample = self.sample
        if count_units(sample) < FEWEST:
            return None
        if sample.classes:
            wrong = replace(sample, y=np.ones_like(sample.y), predictions=self.actual.astype(int))
            own = measure(wrong, get("accuracy"))
        else:
            own = measure(sample, get("mae"))
        expected = float(np.average(self.expected, weights=sample.mass))
        unit = 1.0 if sample.classes else expected
        value, low, high = ((limit - expected) / unit for limit in (own.value, own.low, own.high))
        error = own.standard_error / unit
        effect = replace(own, value=value, low=low, high=high, standard_error=error)
        return Gap(own, expected, effect, self._p_value())

    def mean_excess(self) -> Difference:
        """The mean excess on the scale of `floor`, with a t-test that respects entities."""
        sample = self.sample
        unit = 1.0 if sample.classes else np.average(self.expected, weights=sample.mass)
        return mean_estimate(
            (self.actual - self.expected) / unit,
            weights=sample.weights,
            counts=sample.counts,
            entities=sample.entities,
        )

    def _p_value(self) -> float:
        sample, exact = self.sample, 0.0
        copies = sample.observations.astype(np.int64)
        if sample.classes and copies.sum() <= _MOST_EXACT_TRIALS:
            wrong = float(self.actual @ copies)
            exact = poisson_binomial_tail(wrong, np.repeat(self.expected, copies))
            if sample.entities is None and sample.weights is None:
                return exact
        return max(exact, one_sided(self.mean_excess()))


def errors_of(sample: Sample) -> Errors:
    """The errors of a classification or a regression, with what its output foretells of them."""
    if not sample.classes:
        actual = abs(sample.y - sample.predicted)
        floor = relative_floor(sample, least=_LEAST_RELATIVE_EXCESS)
        return Errors(sample, actual, _trend(sample.predicted, actual, sample.mass), floor)
    predicted = sample.predictions
    if predicted is None:
        predicted = (rising_fit(sample.scored, sample.y, sample.mass) >= 0.5).astype(np.int64)
    actual, expected = (predicted != sample.y).astype(float), np.empty(len(sample))
    for label in range(len(sample.classes)):
        if (rows := predicted == label).any():
            mass = None if sample.weights is None and sample.counts is None else sample.mass[rows]
            doubt = _doubt(sample.scores, rows, label)
            expected[rows] = rising_fit(doubt, (sample.y != label)[rows], mass)
    return Errors(sample, actual, expected)


def relative_floor(sample: Sample, *, least: float) -> float:
    """The share by which a regression's absolute error must rise to matter.

    A weak model loses all that it gains over guessing the median well before a quarter.
    """
    y, mass = sample.y, sample.mass
    median = quantiles(y, mass, 0.5)
    own, guessed = dot(mass, abs(y - sample.predicted)), dot(mass, abs(y - median))
    return float(np.clip(guessed / own - 1, least, RELATIVE_FLOOR)) if own else RELATIVE_FLOOR


def _doubt(scores: Array | None, rows: Array, label: int) -> Array:
    """What orders the rows that are predicted as this label from the surest to the least sure."""
    if scores is None:
        return ones(int(rows.sum()))
    if scores.ndim == 1:
        return np.asarray(-scores[rows] if label == 1 else scores[rows])
    return mapped(lambda at: _lag_of_second(scores[at]), np.flatnonzero(rows))


def _lag_of_second(scores: Array) -> Array:
    top = np.partition(scores, -2, axis=1)
    return np.asarray(top[:, -2] - top[:, -1])


def _trend(x: Array, y: Array, mass: Array) -> Array:
    """The least-squares broken line of `y` on `x`, kept above zero."""
    knots = np.unique(np.quantile(x, np.linspace(0, 1, _KNOTS)))
    basis = np.column_stack([np.interp(x, knots, peak) for peak in np.eye(len(knots))])
    root = np.sqrt(mass)
    heights = np.linalg.lstsq(basis * root[:, None], y * root, rcond=None)[0]
    return np.asarray(np.maximum(basis @ heights, 0.05 * np.average(y, weights=mass) or 1e-100))
