"""Which rows vary together: the independent units behind one or more samples."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from auditkit.data.sample import Array, Sample
from auditkit.metrics.statistic import ones


@dataclass(frozen=True, eq=False)
class Units:
    """A sample's rows, assigned to units that every sample measured beside it shares.

    Attributes
    ----------
    of_row
        Each row's unit.
    keys
        What each unit's bootstrap weights are hashed from.
    copies
        How many independent observations each unit stands for.
    kind
        What a unit is.
    """

    of_row: Array
    keys: Array
    copies: Array
    kind: str

    def total(self, values: Array) -> Array:
        """Sum the rows' values within each unit."""
        return values if self._are_rows else np.bincount(self.of_row, values, len(self.keys))

    @cached_property
    def _are_rows(self) -> bool:
        rows = self.of_row
        return len(rows) == len(self.keys) and bool((rows[1:] > rows[:-1]).all())

    @cached_property
    def are_single(self) -> bool:
        """Whether each unit is one observation."""
        return bool((self.copies == 1).all())

    def count(self, mass: Array) -> int:
        """How many independent units hold any of this mass."""
        return self.count_where(self.total(mass) > 0)

    def count_where(self, chosen: Array) -> int:
        """How many independent observations the chosen units stand for."""
        return int(np.count_nonzero(chosen) if self.are_single else self.copies[chosen].sum())

    def effective_count(self, mass: Array) -> float:
        """How many equal units would be as informative as these unequal ones (Kish, 1965)."""
        totals = self.total(mass)
        squares = (totals**2 if self.are_single else totals**2 / self.copies).sum()
        return float(totals.sum() ** 2 / squares) if squares else 0.0


def row_units(samples: Sequence[Sample]) -> list[Units]:
    """One unit per distinct row, however many times and in however many samples it is scored."""
    first = samples[0].identities
    are_same = all(np.array_equal(first, sample.identities) for sample in samples[1:])
    if are_same and (first[1:] > first[:-1]).all():
        positions = first if samples[0].rows is None else np.arange(len(first))
        of_rows, keys = [positions] * len(samples), first
    else:
        codes, keys = pd.factorize(np.concatenate([sample.identities for sample in samples]))
        of_rows = _split(codes, samples)
    are_counted = any(sample.counts is not None for sample in samples)
    copies = np.ones(len(keys)) if are_counted else ones(len(keys))
    for sample, of_row in zip(samples, of_rows, strict=True):
        if sample.counts is not None:
            copies[of_row] = np.maximum(sample.counts, 1)
    return [Units(of_row, keys, copies, "rows") for of_row in of_rows]


def independent_units(samples: Sequence[Sample], rows: Sequence[Units]) -> Sequence[Units]:
    """Join rows that share an entity or a query, in any of the samples."""
    links = {
        kind: [
            (units.of_row, getattr(sample, kind))
            for sample, units in zip(samples, rows, strict=True)
            if getattr(sample, kind) is not None
        ]
        for kind in ("entities", "queries")
    }
    pairs = [np.concatenate(found, axis=1).astype(np.int64) for found in links.values() if found]
    if not pairs or not pairs[0].size:
        return rows
    labels = _components(pairs, len(rows[0].keys))
    codes, keys = pd.factorize(labels)
    kind = "queries" if samples[0].task == "ranking" and not links["entities"] else "entities"
    return [Units(codes[units.of_row], keys, ones(len(keys)), kind) for units in rows]


def _components(pairs: Sequence[Array], n_rows: int) -> Array:
    """Label the rows that (row, code) pairs connect. One consistent coding is its own label."""
    labels = np.full(n_rows, -1)
    row, code = pairs[0]
    labels[row] = code
    if len(pairs) == 1 and labels.min() >= 0 and (labels[row] == code).all():
        return labels
    from scipy.sparse import coo_array
    from scipy.sparse.csgraph import connected_components

    size, edges = n_rows, []
    for row, code in pairs:
        nodes, distinct = pd.factorize(code)
        edges.append((row, size + nodes))
        size += len(distinct)
    start, end = np.concatenate(edges, axis=1)
    graph = coo_array((np.ones(len(start)), (start, end)), (size, size))
    joined: Array = connected_components(graph, directed=False)[1][:n_rows]
    return joined


def _split(codes: Array, samples: Sequence[Sample]) -> list[Array]:
    return np.split(codes, np.cumsum([len(sample) for sample in samples])[:-1])
