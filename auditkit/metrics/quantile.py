"""A quantile of one value per row, as a statistic."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from auditkit.data.blocks import Pieces, blocks, dot, in_pieces
from auditkit.data.sample import Array
from auditkit.metrics.ordering import ascending, quantiles
from auditkit.metrics.statistic import Formula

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

    @cached_property
    def value(self) -> float:
        return float(self._around[1])

    @cached_property
    def _rows(self) -> float:
        """How many equal rows would be as informative."""
        return float(self.mass.sum() ** 2 / dot(self.mass, self.mass))

    @property
    def _reach(self) -> float:
        """Three standard errors of the share."""
        return float(3 * np.sqrt(self.share * (1 - self.share) / self._rows))

    @cached_property
    def _around(self) -> Array:
        shares = [self.share - self._reach, self.bar, self.share + self._reach]
        return quantiles(self.values, self.mass, shares)

    def resampled(self, draws: Array) -> Array:
        below = np.cumsum((draws * self.mass)[:, self.order], axis=1)
        at = (below >= below[:, -1:] * self.bar).argmax(axis=1)
        return np.where(below[:, -1] > 0, self.values[self.order[at]], np.nan)

    def influence(self) -> Pieces | None:
        """That of the share below the value, times the slope of the quantile function there.

        The slope is read over three standard errors each way, which needs many rows. The
        maximum's whole error is laid on its own row.
        """
        if self.share == 1:
            top = _greatest(self.values, self.mass > 0, _ROWS_FOR_A_MAXIMUM)
            # A resample lacks each row with probability 1 / e, so no resample need be drawn.
            variance = np.cov(self.values[top], aweights=np.exp(-np.arange(len(top))), ddof=0)
            return [(top[:1], np.sqrt([variance]))]
        low, value, high = self._around
        if self._rows * self.share * (1 - self.share) < _ROWS_FOR_A_SLOPE or not low < value < high:
            return None
        slope, within = (high - low) / (2 * self._reach) / self.mass.sum(), self.values <= value
        return in_pieces(lambda side, mass: mass * (self.share - side) * slope, within, self.mass)


def _greatest(values: Array, among: Array, most: int) -> Array:
    """The positions of so many of the greatest values in a mask, from the top down."""
    tops = (np.sort(values[block][among[block]])[-most:].copy() for block in blocks(len(values)))
    least = np.sort(np.concatenate([*tops]))[-most:][0]
    rows = np.flatnonzero(among & (values >= least))
    return np.asarray(rows[ascending(values[rows])[0][::-1][:most]])
