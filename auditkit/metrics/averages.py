"""The mean of a statistic over folds, strata or classes."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce

import numpy as np

from auditkit.data.blocks import Pieces, blocks
from auditkit.data.sample import Array
from auditkit.data.sorting import as_slice
from auditkit.errors import listing, sentences
from auditkit.metrics.statistic import Statistic


@dataclass(frozen=True, eq=False)
class Part:
    """One term of an Average: a statistic on the rows at these positions, or on all."""

    weight: float
    rows: Array | None
    statistic: Statistic

    def add(self, total: Array, own_rows: Array | slice, values: Array) -> None:
        """Add values of its own rows, times its weight, to the totals of the sample's rows."""
        if self.rows is None:
            total[own_rows] += self.weight * values
        else:
            np.add.at(total, self.rows[own_rows], self.weight * values)


@dataclass(frozen=True, eq=False, kw_only=True)
class Average(Statistic):
    """A weighted mean of statistics over folds, strata or classes. The weights sum to 1."""

    parts: Sequence[Part]

    @cached_property
    def value(self) -> float:
        values = [part.statistic.value for part in self.parts]
        mean = sum(part.weight * value for part, value in zip(self.parts, values, strict=True))
        return float(np.clip(mean, min(values), max(values)))

    def influence(self) -> Pieces | None:
        total = np.zeros(len(self.mass))
        for part in self.parts:
            within, mass = part.statistic.influence(), part.statistic.mass
            if within is None:
                return None
            # Influence sums to zero within a part. Without this term, folds of one entity each
            # would show no error at all.
            between = (part.statistic.value - self.value) / mass.sum()
            for rows, values in within:
                part.add(total, rows, values)
            for rows in blocks(len(mass)):
                part.add(total, rows, between * mass[rows])
        return ((rows, total[rows]) for rows in blocks(len(total)))

    def unseen_variance(self) -> float:
        each = sum(part.weight**2 * part.statistic.unseen_variance() for part in self.parts)
        return each / len(self.parts)


def average_of(parts: Sequence[Part], size: int, note: str | None = None) -> Average:
    """Average parts of a sample of `size` rows, in proportion to their weights."""
    total = sum(part.weight for part in parts)
    parts = [Part(part.weight / total, part.rows, part.statistic) for part in parts]
    mass, trials = _masses(parts, size)
    statistics = [part.statistic for part in parts]
    return Average(
        parts=parts,
        mass=mass,
        trials=trials,
        shape=statistics[0].shape,
        degrees=sum(inner.degrees + 1 for inner in statistics) - 1,
        bias=sum(part.weight * part.statistic.bias for part in parts),
        note=sentences(note, next((inner.note for inner in statistics if inner.note), None)),
        caveat=next((inner.caveat for inner in statistics if inner.caveat), None),
    )


def _masses(parts: Sequence[Part], size: int) -> tuple[Array, Array | None]:
    """The `mass` and `trials` of an average. Either each part has all rows, or none has."""
    if parts[0].rows is None:
        masses = (part.statistic.mass for part in parts)
        return reduce(lambda a, b: a if np.array_equal(a, b) else np.maximum(a, b), masses), None
    mass, trials = np.zeros(size), np.zeros(size)
    for part in parts:
        assert part.rows is not None
        inner, at = part.statistic, as_slice(part.rows)
        mass[at] = np.maximum(mass[at], inner.mass)
        trials[at] += inner.tried[:]
    return mass, trials


def omission(classes: Sequence[object]) -> str | None:
    """Say which classes an average over classes had to leave out, if any."""
    return f"The average omits {listing(classes)}, for which it is undefined." if classes else None
