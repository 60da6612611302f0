"""Keep related rows on one side of every split."""

from dataclasses import dataclass, replace

import numpy as np

from auditkit.data.sample import Array
from auditkit.data.sorting import distinct
from auditkit.errors import CannotScore
from auditkit.evaluation.evaluation import FEWEST_PER_CLASS, Evaluation
from auditkit.evaluation.splits import (
    Split,
    crossing_rows,
    deal_groups,
    first_round,
    merge_groups,
    whole_folds,
)

# A small table's score depends on how its groups fall, so it is regrouped several times.
_ROWS_WORTH_REPEATS = 3000
_MOST_REPEATS = 5
_PURGE_PER_PART = 0.1
_MOST_PARTS = 5


@dataclass(frozen=True, eq=False)
class KeepTogether:
    """Refit with no group on both sides or, failing that, score only the unaffected test rows.

    `groups` has a code per table row; `what` names a group's rows, as in "copies".
    """

    groups: Array
    what: str

    @property
    def label(self) -> str:
        return f"with {self.what} kept together"

    @property
    def advice(self) -> str:
        return f"Keep {self.what} on one side of the split, as auditkit.LeakFreeSplit does."

    def edit(self, evaluation: Evaluation) -> Evaluation:
        groups = merge_groups(self.groups, evaluation.together)
        if not crossing_rows(evaluation.splits, groups).size:
            return replace(evaluation, together=groups)
        if not evaluation.can_refit:
            unaffected = [replace(s, test=s.test[~s.crossing(groups)]) for s in evaluation.splits]
            return rescored(replace(evaluation, together=groups), unaffected)
        # Moving rows must not part the entities or queries that the split now keeps whole.
        for whole in (evaluation.entities, evaluation.queries):
            if whole is not None and not crossing_rows(evaluation.splits, whole).size:
                groups = merge_groups(groups, whole)
        rng = evaluation.rng("keep together")
        classes = evaluation.kinds
        if folds := first_round(evaluation.splits):
            splits = _regrouped([split.test for split in folds], groups, classes, rng)
        else:
            wholes = whole_folds(evaluation.splits)
            splits = [part for split in wholes for part in _in_parts(split, groups, classes, rng)]
        scored = tuple(split for split in splits if split.test.size)
        return replace(evaluation, splits=scored, together=groups, refits=True)


def rescored(evaluation: Evaluation, splits: list[Split]) -> Evaluation:
    """The evaluation on fewer test rows, provided that enough are left to score."""
    kept = distinct(*(split.test for split in splits))
    sizes = np.array([kept.size])
    if classes := evaluation.labels.classes:
        before = np.bincount(evaluation.y[evaluation.test_rows], minlength=len(classes))
        after = np.bincount(evaluation.y[kept], minlength=len(classes))
        sizes = after[after < before]
    if (sizes < FEWEST_PER_CLASS).any():
        raise CannotScore(
            f"only {kept.size:,} test rows are unaffected, which is under {FEWEST_PER_CLASS} "
            "for a class, and the model cannot be refitted"
        )
    return replace(evaluation, splits=tuple(split for split in splits if split.test.size))


def _regrouped(
    folds: list[Array], groups: Array, classes: Array, rng: np.random.Generator
) -> list[Split]:
    rows = np.concatenate(folds)
    homes = np.repeat(np.arange(len(folds)), [len(fold) for fold in folds])
    order = np.argsort(rows)
    rows, homes = rows[order], homes[order]
    splits: list[Split] = []
    for _ in range(int(np.clip(_ROWS_WORTH_REPEATS // rows.size, 1, _MOST_REPEATS))):
        dealt = deal_groups(groups[rows], classes[rows], len(folds), rng, homes)
        for fold in range(len(folds)):
            splits.append(Split(rows[dealt != fold], rows[dealt == fold], len(splits)))
    return splits


def _in_parts(split: Split, groups: Array, classes: Array, rng: np.random.Generator) -> list[Split]:
    """Score the same test rows in parts, each by a model that has seen none of its groups.

    Purging for all test rows at once can take most of the train rows, or most of one class,
    and so overstates the price. Each part purges a little.
    """
    linked = np.isin(groups[split.train], groups[split.test])
    of_class = classes[split.train]
    purged_share = np.bincount(of_class, weights=linked) / np.maximum(np.bincount(of_class), 1)
    n_parts = int(np.clip(np.ceil(purged_share.max(initial=0) / _PURGE_PER_PART), 1, _MOST_PARTS))
    parts = deal_groups(groups[split.test], classes[split.test], n_parts, rng)
    return [replace(split, test=split.test[parts == at]).purged(groups) for at in range(n_parts)]
