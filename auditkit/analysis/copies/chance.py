"""Whether chance can account for the equal rows of a table."""

from collections.abc import Iterator
from functools import reduce

import numpy as np
import pandas as pd

from auditkit.analysis.copies.crossing import Crossing
from auditkit.data.columns import codes, is_numeric, numbers
from auditkit.data.sample import Array
from auditkit.evaluation.evaluation import Evaluation

_FEWEST_COPIES = 5
_COPIES_PER_NEAR_MISS = 5
_OTHER_LABEL = 0.01


def chance_of_equal(frame: pd.DataFrame) -> Array:
    """For each row, the chance that another equals it if the columns were independent.

    Related columns match more often than that, so this can clear a table but not accuse one.
    """
    chance = np.ones(len(frame))
    for coded in _variables(frame):
        chance *= (np.bincount(coded)[coded] - 1) / max(len(frame) - 1, 1)
    return chance


def expected_share(evaluation: Evaluation, frame: pd.DataFrame) -> float:
    """The share of test rows that would match a train row by that chance."""
    chance = chance_of_equal(frame)
    scale = evaluation.census.thinning
    matches = [1 - (1 - chance[s.test]) ** (s.train.size * scale) for s in evaluation.splits]
    return float(np.concatenate(matches).mean())


def are_impossible(
    copies: Crossing, frame: pd.DataFrame, among: Array, *, leniency: float = 1.0
) -> bool:
    """Whether these copies cannot be coincidences, judged `among` these test rows.

    A row that meets its equal by chance more often meets one that differs in a single column.
    Copying leaves no such near misses, and carries the label along. `leniency` multiplies the
    number of near misses, and of other labels, that are let pass.
    """
    y, n_copied = copies.evaluation.y, copies.distinct.test.size
    if (
        n_copied < _FEWEST_COPIES
        or np.mean(y[copies.test] != y[copies.train]) > leniency * _OTHER_LABEL
    ):
        return False
    near_misses = _has_near_miss(frame, copies.groups)[np.unique(copies.groups[among])].sum()
    if (thinning := copies.evaluation.census.thinning) > 1:
        # A sample is given the copies of its rows, but meets their near misses only by luck.
        by_chance = expected_share(copies.evaluation, frame) * n_copied / copies.share
        near_misses = max(near_misses * thinning, by_chance)
    return bool(near_misses * _COPIES_PER_NEAR_MISS <= leniency * n_copied)


def _has_near_miss(frame: pd.DataFrame, groups: Array) -> Array:
    """For each group of equal rows, whether another differs from it in only one variable."""
    distinct = np.unique(groups, return_index=True)[1]

    def parts() -> Iterator[Array]:
        rng = np.random.default_rng(0)
        for coded in _variables(frame):
            yield rng.integers(2**64, size=coded.max() + 1, dtype=np.uint64)[coded[distinct]]

    fingerprint = reduce(np.add, parts())
    repeats = (pd.Index(fingerprint - part).duplicated(keep=False) for part in parts())
    return np.asarray(reduce(np.logical_or, repeats))


def _variables(frame: pd.DataFrame) -> Iterator[Array]:
    """Codes from 0 for each column, where a run of one-hot columns is the one that it encodes."""
    run = np.zeros(len(frame), dtype=np.int64)
    for _, column in frame.items():
        coded = codes(column)
        if not (is_numeric(column) and coded.min() == 0 and coded.max() == 1):
            yield coded + 1
            continue
        is_hot = numbers(column) == numbers(column).max()
        if run[is_hot].any():
            yield run
            run = np.zeros_like(run)
        run[is_hot] = run.max() + 1
    yield run
