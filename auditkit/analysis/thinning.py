"""An evaluation with few enough test rows to be predicted many times over."""

import math
from dataclasses import replace

import numpy as np

from auditkit.analysis.shuffling import one_row_each
from auditkit.data.columns import codes
from auditkit.data.sample import Array
from auditkit.evaluation.evaluation import Evaluation
from auditkit.evaluation.sampling import enough

# The classes share at least this much of the rows equally, as far as they have rows.
_SHARED_EQUALLY = 0.2
_MOST_OBSERVATIONS = 200_000


def thinned(
    evaluation: Evaluation, most: int, rng: np.random.Generator
) -> tuple[Evaluation, Evaluation, Array | None]:
    """The first split with about `most` test rows, and the same with more of any rare class.

    If rows were added, the array says how many test rows each table row stands for. Queries stay
    whole.
    """
    first = replace(evaluation, splits=evaluation.splits[:1])
    rows = first.test_rows
    wanted = enough(most, first.kinds[rows], counts=first.counts[rows])
    first = one_row_each(first, min(wanted, _MOST_OBSERVATIONS))
    (split,) = first.splits
    kept: Array = rng.permutation(split.test.size)[:most]
    if query := first.roles.query:
        coded = codes(first.table[query].take(split.test))
        order = np.argsort(rng.permutation(coded.max() + 1)[coded], kind="stable")
        kept = np.isin(coded, coded[order[:most]])
    drawn = np.sort(split.test[kept])
    bounded = replace(first, splits=(replace(split, test=drawn),))
    # Weights would change what k rows are, and a metric of the user's may not take them.
    can_weigh = first.metric.is_built_in and "@" not in first.metric.name and not query
    grown = _with_rare_classes(drawn, split.test, first.kinds, rng) if can_weigh else drawn
    if grown.size == drawn.size:
        return bounded, bounded, None
    odds = np.bincount(first.kinds[split.test]) / np.bincount(first.kinds[grown]).clip(1)
    ablated = replace(first, splits=(replace(split, test=grown),))
    return bounded, ablated, odds.take(first.kinds, mode="clip")


def _with_rare_classes(drawn: Array, rows: Array, kinds: Array, rng: np.random.Generator) -> Array:
    """The drawn rows, and enough of the others for each class to have its least share."""
    present = np.unique(kinds[rows])
    least = math.ceil(_SHARED_EQUALLY * drawn.size / max(present.size, 1))
    spare = np.setdiff1d(rows, drawn)
    added = [
        rng.permutation(spare[kinds[spare] == kind])[:lacking]
        for kind in present
        if (lacking := least - np.count_nonzero(kinds[drawn] == kind)) > 0
    ]
    return np.sort(np.concatenate([drawn, *added]))
