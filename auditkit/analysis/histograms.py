"""Sums over some rows, under every condition of some binned columns."""

from collections.abc import Iterator, Sequence

import numpy as np

from auditkit.analysis.conditions import Binned
from auditkit.data.sample import Array


class Histograms:
    """Columns are summed two at a time, by their joint bins, which halves the passes over rows."""

    def __init__(self, columns: Sequence[Binned]) -> None:
        pairs = (columns[at : at + 2] for at in range(0, len(columns), 2))
        self._joint = [(pair, _joint_codes(pair)) for pair in pairs]

    def totals(self, rows: Array, amounts: Array) -> Iterator[tuple[Binned, Array]]:
        """Each column, with the sum of each line of the rows' `amounts` under each condition."""
        for pair, codes in self._joint:
            at = codes.take(rows).astype(np.intp)
            sums = np.zeros((len(amounts), _width(pair[0]), _width(pair[-1])))
            for cells, line in zip(sums, amounts, strict=True):
                np.add.at(cells.ravel(), at, line)  # Unlike bincount, it seeks no largest code.
            for column, other_axis in zip(pair, (2, 1), strict=False):
                yield column, sums.sum(axis=other_axis) @ column.membership.T


def _joint_codes(pair: Sequence[Binned]) -> Array:
    """A column that is left over pairs with itself."""
    return np.asarray(pair[0].codes.astype(np.uint16) * _width(pair[-1]) + pair[-1].codes)


def _width(column: Binned) -> int:
    return int(column.membership.shape[1])
