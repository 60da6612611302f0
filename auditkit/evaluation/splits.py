"""Splits of a table's rows, and the grouping of rows that belong on one side."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from auditkit.data.sample import Array

NO_ROWS: Array = np.empty(0, dtype=np.int64)


@dataclass(frozen=True, eq=False)
class Split:
    """Row positions to fit on and to score. Splits that share a `fold` are scored as one."""

    train: Array
    test: Array
    fold: int = 0

    def crossing(self, groups: Array) -> Array:
        """Whether each test row's group, a code per table row, also occurs in train."""
        in_train = np.zeros(groups.max() + 1, dtype=bool)
        in_train[groups[self.train]] = True
        crossing: Array = in_train[groups[self.test]]
        return crossing


def crossing_rows(splits: Sequence[Split], groups: Array) -> Array:
    """The positions of the test rows whose group is in train, in any split."""
    return np.unique(np.concatenate([split.test[split.crossing(groups)] for split in splits]))


def link(size: int, first: Array, second: Array) -> Array:
    """Group codes for `size` rows, in which `first[i]` and `second[i]` share a group."""
    graph = coo_array((np.ones(len(first), dtype=bool), (first, second)), shape=(size, size))
    groups: Array = connected_components(graph, directed=False)[1]
    return groups


def merge_groups(groups: Array, other: Array | None) -> Array:
    """The finest grouping that keeps together whatever either grouping does."""
    if other is None:
        return groups
    rows = np.arange(len(groups))
    leaders = []
    for grouping in (groups, other):
        _, first, inverse = np.unique(grouping, return_index=True, return_inverse=True)
        leaders.append(first[inverse])
    return link(len(rows), np.tile(rows, 2), np.concatenate(leaders))


def deal_groups(
    groups: Array,
    classes: Array,
    n_folds: int,
    rng: np.random.Generator,
    homes: Array | None = None,
) -> Array:
    """A fold for each row, with groups kept whole and classes spread evenly.

    Given `homes`, the folds that rows are in now, a group only goes to the home of one of its
    rows. A split that was made by site or period therefore stays one.
    """
    groups = np.unique(groups, return_inverse=True)[1]
    members = np.zeros((groups.max() + 1, classes.max() + 1))
    np.add.at(members, (groups, classes), 1)
    allowed = np.full((len(members), n_folds), homes is None)
    if homes is not None:
        allowed[groups, homes] = True
    # Each class counts by the share of it that a fold holds, so rare classes spread too.
    shares = members / np.maximum(members.sum(axis=0), 1)
    folds = allowed.argmax(axis=1)
    is_free = allowed.sum(axis=1) > 1
    load = np.zeros((n_folds, shares.shape[1]))
    np.add.at(load, folds[~is_free], shares[~is_free])
    free = np.flatnonzero(is_free)
    # Large groups go first, while there is still room to even them out.
    size = shares[free].sum(axis=1) * rng.uniform(0.5, 1.5, len(free))
    for group in free[np.argsort(-size)]:
        folds[group] = np.where(allowed[group], load @ shares[group], np.inf).argmin()
        load[folds[group]] += shares[group]
    dealt: Array = folds[groups]
    return dealt
