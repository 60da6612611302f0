"""Keep related rows on one side of every split."""

from dataclasses import dataclass, replace

import numpy as np

from auditkit.data.sample import Array
from auditkit.evaluation.evaluation import CannotScore, Evaluation
from auditkit.evaluation.splits import Split, deal_groups, merge_groups

FEWEST_PER_CLASS = 10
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
        grouped = replace(evaluation, together=groups)
        if not any(split.crossing(groups).any() for split in evaluation.splits):
            return grouped
        if not evaluation.can_refit:
            unaffected = [replace(s, test=s.test[~s.crossing(groups)]) for s in evaluation.splits]
            return rescored(grouped, unaffected)
        rng = evaluation.rng("keep together")
        classes = evaluation.y if evaluation.labels.classes else np.zeros(len(groups), np.int64)
        if folds := _partition(evaluation):
            splits = _regrouped(folds, groups, classes, rng)
        else:
            splits = [part for s in evaluation.splits for part in _purged(s, groups, classes, rng)]
        return replace(grouped, splits=tuple(s for s in splits if s.test.size), refits=True)


def rescored(evaluation: Evaluation, splits: list[Split]) -> Evaluation:
    """The evaluation on fewer test rows, provided that enough are left to score."""
    kept = np.unique(np.concatenate([split.test for split in splits]))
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


def _partition(evaluation: Evaluation) -> list[Array]:
    """The test rows of the first round of k-fold cross-validation; nothing for other designs."""
    size = evaluation.used_rows.size
    folds: list[Array] = []
    for split in evaluation.splits:
        if split.train.size + split.test.size != size:
            break
        folds.append(split.test)
        rows = np.concatenate(folds)
        if rows.size >= size:
            return folds if rows.size == np.unique(rows).size and len(folds) > 1 else []
    return []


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


def _purged(split: Split, groups: Array, classes: Array, rng: np.random.Generator) -> list[Split]:
    """Score the same test rows in parts, each by a model that has seen none of its groups.

    Purging for all test rows at once can take most of the train rows, or most of one class,
    and so overstates the price. Each part purges a little, and refills from the other parts'
    rows whose groups were in train anyway.
    """
    linked = np.isin(groups[split.train], groups[split.test])
    of_class = classes[split.train]
    purged_share = np.bincount(of_class, weights=linked) / np.maximum(np.bincount(of_class), 1)
    n_parts = int(np.clip(np.ceil(purged_share.max(initial=0) / _PURGE_PER_PART), 1, _MOST_PARTS))
    parts = deal_groups(groups[split.test], classes[split.test], n_parts, rng)
    crossing = split.crossing(groups)
    splits = []
    for part in range(n_parts):
        test = split.test[parts == part]
        train = split.train[~np.isin(groups[split.train], groups[test])]
        spare = rng.permutation(split.test[crossing & (parts != part)])
        refill = spare[: split.train.size - train.size]
        splits.append(Split(np.concatenate([train, np.sort(refill)]), test, split.fold))
    return splits
