"""The areas under the ROC and precision-recall curves, as statistics."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from auditkit.data.blocks import Pieces
from auditkit.data.sample import Array, are_ones
from auditkit.metrics.statistic import ratio
from auditkit.metrics.sweep import Stretch, Swept


@dataclass(frozen=True, eq=False, kw_only=True)
class _Area(Swept):
    """An area under a curve, as a share of the most that it could be. It adds up over stretches."""

    @abstractmethod
    def area(self, tp: Array, fp: Array) -> Array: ...

    @abstractmethod
    def most(self, positives: Array, negatives: Array) -> Array: ...

    def summarise(self, tp: Array, fp: Array) -> Array:
        return ratio(self.area(tp, fp), self.most(tp[..., -1], fp[..., -1])).clip(0, 1)

    @cached_property
    def _totals(self) -> tuple[Array, Array, Array]:
        """The area, and the masses of the positives and the negatives."""
        each = [(self.area(tp, fp), tp[-1], fp[-1]) for _, tp, fp in self.sweep.stretches()]
        areas, positives, negatives = np.transpose(each)
        return areas.sum(), positives[-1], negatives[-1]

    @cached_property
    def value(self) -> float:
        area, positives, negatives = self._totals
        return float(ratio(area, self.most(positives, negatives)).clip(0, 1))


@dataclass(frozen=True, eq=False, kw_only=True)
class RocArea(_Area):
    """The area under the ROC curve. `sizes` counts the negatives and the positives."""

    sizes: Array

    def area(self, tp: Array, fp: Array) -> Array:
        return np.asarray((np.diff(fp) * _midway(tp)).sum(axis=-1))

    def most(self, positives: Array, negatives: Array) -> Array:
        return np.asarray(positives * negatives)

    @cached_property
    def _totals(self) -> tuple[Array, Array, Array]:
        if self.sweep.has_ties or not are_ones(self.mass):
            return super()._totals
        # Counting the rows above each positive needs no running totals (Mann and Whitney, 1947).
        above = np.flatnonzero(self.sweep.positive)
        positives, negatives = len(above), len(self.mass) - len(above)
        misordered = above.sum() - positives * (positives - 1) // 2
        area, *counts = np.array([positives * negatives - misordered, positives, negatives], float)
        return area, *counts

    def influence(self) -> Pieces:
        # Each row's placement among the other class (DeLong, DeLong and Clarke-Pearson, 1988).
        _, positives, negatives = self._totals
        of_negatives, of_positives = np.sqrt(self.sizes / np.maximum(self.sizes - 1, 1))
        return self.sweep.per_row(
            (
                stretch,
                (_midway(stretch.fp) / -negatives + (1 - self.value)) * (of_positives / positives),
                (_midway(stretch.tp) / positives - self.value) * (of_negatives / negatives),
            )
            for stretch in self.sweep.stretches()
        )


@dataclass(frozen=True, eq=False, kw_only=True)
class PrecisionArea(_Area):
    """The mean, over positives, of the precision at their own score."""

    def area(self, tp: Array, fp: Array) -> Array:
        flagged = _at_least_tiny((tp + fp)[..., 1:])
        return np.asarray((np.diff(tp) * tp[..., 1:] / flagged).sum(axis=-1))

    def most(self, positives: Array, negatives: Array) -> Array:
        return positives

    def influence(self) -> Pieces:
        return self.sweep.per_row(self._shares())

    def _shares(self) -> Iterator[tuple[Stretch, Array, Array]]:
        """A row also moves the precision of every positive at or below it."""
        stretches, positives = self.sweep.stretches, self._totals[1]
        each = [_pulls(stretch)[1].sum(axis=1) for stretch in stretches()]
        later = _from_the_end(np.transpose([*each[1:], (0, 0)]))
        for stretch, below in zip(stretches(), later.T, strict=True):
            precision, pulls = _pulls(stretch)
            raised, lowered = _from_the_end(pulls) + below[:, None]
            yield stretch, (precision - self.value + raised) / positives, -lowered / positives


def _pulls(stretch: Stretch) -> tuple[Array, Array]:
    """Each group's precision, and how a hit would raise its area and a miss lower it."""
    flagged = _at_least_tiny((stretch.tp + stretch.fp)[1:])
    precision = stretch.tp[1:] / flagged
    return precision, np.diff(stretch.tp) / flagged * np.array([1 - precision, precision])


def _from_the_end(values: Array) -> Array:
    return np.cumsum(values[:, ::-1], axis=1)[:, ::-1]


def _midway(cumulative: Array) -> Array:
    """A running total halfway through each group of tied rows."""
    return np.asarray((cumulative[..., :-1] + cumulative[..., 1:]) * 0.5)


def _at_least_tiny(values: Array) -> Array:
    return np.where(values > 0, values, 1.0)
