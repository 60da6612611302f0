"""Statistics of a threshold swept down the scores of a binary sample."""

from abc import abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from auditkit.data.blocks import Pieces, blocks
from auditkit.data.sample import Array, Sample
from auditkit.metrics.sorted_rows import sorted_rows
from auditkit.metrics.statistic import Formula


class Stretch(NamedTuple):
    """Some groups of tied rows that follow each other.

    `tp` and `fp` are the mass of the positives, and of the negatives, that is flagged before the
    first group and after each. `cuts` is the number of rows that are.
    """

    cuts: Array
    tp: Array
    fp: Array


class Sweep:
    """Running totals down the `SortedRows` of a sample, read where a group of tied rows ends."""

    def __init__(self, sample: Sample) -> None:
        self.order, self.positive, self.mass, self.is_end = sorted_rows(sample)
        self._scores = sample.scored
        self._is_weighted = sample.weights is not None or sample.counts is not None
        self.has_ties = not self.is_end.all()

    @cached_property
    def whole(self) -> Stretch:
        """From nothing flagged to everything."""
        return Stretch(*map(self._at_ends, self._running_totals(slice(0, len(self.order)), 0, 0)))

    def stretches(self) -> Iterator[Stretch]:
        """The same a block of rows at a time, each from where the last ended."""
        if len(each := blocks(len(self.order))) == 1:
            yield self.whole
            return
        last_end, tp, fp = [0, 0, 0], 0, 0
        for block in each:
            running = self._running_totals(block, tp, fp)
            _, tp, fp = (totals[-1] for totals in running)
            # The first group may have begun in an earlier block.
            for totals, start in zip(running, last_end, strict=True):
                totals[0] = start
            stretch = Stretch(*(self._at_ends(totals, block) for totals in running))
            last_end = [totals[-1] for totals in stretch]
            if len(stretch.cuts) > 1:
                yield stretch

    def _running_totals(self, rows: slice, tp: float, fp: float) -> tuple[Array, Array, Array]:
        """`cuts`, `tp` and `fp` before these rows and after each, as if none were tied."""
        positive, cuts = self.positive[rows], np.arange(rows.start, rows.stop + 1)
        if self._is_weighted:
            hits, misses = (_running(self.mass[rows] * side) for side in (positive, ~positive))
            return cuts, hits + tp, misses + fp
        hits = _running(positive, np.int64) + float(tp)  # Integers sum several times as fast.
        return cuts, hits, cuts - hits

    def cumulate(self, mass: Array) -> tuple[Array, Array]:
        """`tp` and `fp` of the whole under other masses, in sorted order on the last axis."""
        tp, fp = (_running(mass * side) for side in (self.positive, ~self.positive))
        return self._at_ends(tp), self._at_ends(fp)

    def _at_ends(self, values: Array, rows: slice = slice(None)) -> Array:
        return values.compress(np.append(True, self.is_end[rows]), -1) if self.has_ties else values

    def thresholds(self, cuts: Array) -> Array:
        """The least score among so many rows from the top, or infinity among none."""
        return np.where(cuts > 0, self._scores[self.order[cuts - 1]], np.float64(np.inf))

    def per_row(self, parts: Iterable[tuple[Stretch, Array, Array]]) -> Pieces:
        """Give each row its mass times the value for its group and class.

        Each stretch comes with the values of its groups for a positive and for a negative row.
        """
        for (cuts, _, _), if_positive, if_negative in parts:
            for rows in blocks(cuts[-1], cuts[0]):
                groups: Array | slice = slice(rows.start - cuts[0], rows.stop - cuts[0])
                if self.has_ties:
                    is_end = self.is_end[rows]
                    groups = np.cumsum(is_end) - is_end + cuts.searchsorted(rows.start, "right") - 1
                chosen = np.where(self.positive[rows], if_positive[groups], if_negative[groups])
                # Widened here once, and not by NumPy at each use as an index.
                yield self.order[rows].astype(np.intp), self.mass[rows] * chosen


@dataclass(frozen=True, eq=False, kw_only=True)
class Swept(Formula):
    """A function of the true and false positives at every threshold."""

    sweep: Sweep

    @abstractmethod
    def summarise(self, tp: Array, fp: Array) -> Array:
        """Reduce the last axis, which runs from nothing flagged to everything, to the value."""

    @cached_property
    def value(self) -> float:
        return float(self.summarise(self.sweep.whole.tp, self.sweep.whole.fp))

    def resampled(self, draws: Array) -> Array:
        return self.summarise(*self.sweep.cumulate(draws[:, self.sweep.order] * self.sweep.mass))


def _running(values: Array, dtype: type = float) -> Array:
    """Totals along the last axis, from none of the values to all."""
    totals: Array = np.empty((*values.shape[:-1], values.shape[-1] + 1), dtype)
    totals[..., 0] = 0
    np.cumsum(values, axis=-1, out=totals[..., 1:])
    return totals
