"""Statistics of a threshold swept down the scores of a binary sample."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from auditkit.data.sample import Array, Sample
from auditkit.metrics.ordering import ascending
from auditkit.metrics.statistic import Formula, ones


class Sweep:
    """The rows sorted once, highest score first, and grouped where their scores tie.

    Attributes
    ----------
    order, positive, mass
        The rows' positions, classes and masses, in sorted order.
    is_end
        Whether each row, in that order, is the last of a group of tied rows.
    """

    def __init__(self, sample: Sample) -> None:
        self._scores = sample.scored
        self.order, self.is_end = ascending(np.negative(self._scores, dtype=float))
        self.positive = (sample.y == 1)[self.order]
        self._is_weighted = sample.weights is not None or sample.counts is not None
        self.mass = sample.mass[self.order] if self._is_weighted else ones(len(sample))
        self.has_ties = not self.is_end.all()

    @cached_property
    def thresholds(self) -> Array:
        """The distinct scores, highest first."""
        thresholds: Array = self._scores[self.order[self.is_end]]
        return thresholds

    @cached_property
    def flagged(self) -> tuple[Array, Array]:
        """The mass of positives, and of negatives, at or above each threshold."""
        if self._is_weighted:
            return self.cumulate(self.mass)
        # Integers are summed several times as fast.
        tp = self._at_ends(np.cumsum(self.positive)).astype(float)
        return tp, self._at_ends(np.arange(1.0, len(self.order) + 1)) - tp

    def cumulate(self, mass: Array) -> tuple[Array, Array]:
        """`flagged` under other masses, which are in sorted order on the last axis."""
        tp, fp = (np.cumsum(mass * side, axis=-1) for side in (self.positive, ~self.positive))
        return self._at_ends(tp), self._at_ends(fp)

    def _at_ends(self, values: Array) -> Array:
        return values.compress(self.is_end, axis=-1) if self.has_ties else values

    def per_row(self, if_positive: Array, if_negative: Array) -> Array:
        """Give each row its mass times the value for its group and class, in the sample's order."""
        if self.has_ties:
            sizes = np.diff(np.flatnonzero(self.is_end), prepend=-1)
            if_positive, if_negative = np.repeat(if_positive, sizes), np.repeat(if_negative, sizes)
        chosen = np.where(self.positive, if_positive, if_negative)
        values = np.empty(len(self.order))
        values[self.order] = self.mass * chosen if self._is_weighted else chosen
        return values


@dataclass(frozen=True, eq=False, kw_only=True)
class Swept(Formula):
    """A function of the true and false positives at every threshold."""

    sweep: Sweep

    @abstractmethod
    def summarise(self, tp: Array, fp: Array) -> Array:
        """Reduce the last axis, which runs over thresholds, to the value."""

    @cached_property
    def value(self) -> float:
        return float(self.summarise(*self.sweep.flagged))

    def resampled(self, draws: Array) -> Array:
        return self.summarise(*self.sweep.cumulate(draws[:, self.sweep.order] * self.sweep.mass))


def steps(cumulative: Array) -> Array:
    """What each threshold adds to a running total."""
    added = np.empty_like(cumulative)
    added[..., :1] = cumulative[..., :1]
    np.subtract(cumulative[..., 1:], cumulative[..., :-1], out=added[..., 1:])
    return added
