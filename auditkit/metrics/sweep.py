"""Statistics of a threshold swept down the scores of a binary sample."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from auditkit.data.sample import Array, Sample
from auditkit.metrics.statistic import Formula


class Sweep:
    """The rows sorted once, highest score first, and grouped where their scores tie.

    Attributes
    ----------
    order, positive, mass
        The rows' positions, classes and masses, in sorted order.
    ends
        Where in that order each group of tied rows ends.
    """

    def __init__(self, sample: Sample) -> None:
        self.order = np.argsort(sample.scored)[::-1]
        scores = sample.scored[self.order]
        self.positive = (sample.y == 1)[self.order]
        unweighted = sample.weights is None and sample.counts is None
        self.mass = sample.mass if unweighted else sample.mass[self.order]
        self.ends = np.flatnonzero(np.append(scores[1:] != scores[:-1], True))
        self.thresholds = scores[self.ends]
        self._tied = len(self.ends) < len(scores)

    @cached_property
    def flagged(self) -> tuple[Array, Array]:
        """The mass of positives, and of negatives, at or above each threshold."""
        return self.cumulate(self.mass)

    def cumulate(self, mass: Array) -> tuple[Array, Array]:
        """`flagged` under other masses, which are in sorted order on the last axis."""
        tp, fp = (np.cumsum(mass * side, axis=-1) for side in (self.positive, ~self.positive))
        return (tp[..., self.ends], fp[..., self.ends]) if self._tied else (tp, fp)

    def per_row(self, if_positive: Array, if_negative: Array) -> Array:
        """Give each row its mass times the value for its group and class, in the sample's order."""
        if self._tied:
            sizes = np.diff(self.ends, prepend=-1)
            if_positive, if_negative = np.repeat(if_positive, sizes), np.repeat(if_negative, sizes)
        values = np.empty(len(self.order))
        values[self.order] = self.mass * np.where(self.positive, if_positive, if_negative)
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
    added = cumulative.copy()
    added[..., 1:] -= cumulative[..., :-1]
    return added
