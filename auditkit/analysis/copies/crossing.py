"""The copies that cross a split, and what a report says about them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from auditkit.analysis.copies import copy_search
from auditkit.data.sample import Array
from auditkit.evaluation.evaluation import Evaluation
from auditkit.stats.measuring import measure

_EXAMPLES = 6


@dataclass(frozen=True, eq=False)
class Crossing:
    """The `test` rows that have a copy in train, each beside one such `train` row.

    `groups` has a code for each table row, which copies share.
    """

    evaluation: Evaluation
    groups: Array
    test: Array
    train: Array

    @classmethod
    def of(cls, evaluation: Evaluation, groups: Array) -> "Crossing":
        twin = np.full(len(groups), -1)
        for split in reversed(evaluation.splits):
            in_train = np.full(groups.max() + 1, -1)
            in_train[groups[split.train[::-1]]] = split.train[::-1]
            copied = split.test[split.crossing(groups)]
            twin[copied] = in_train[groups[copied]]
        test = np.flatnonzero(twin >= 0)
        return cls(evaluation, groups, test, twin[test])

    @property
    def share(self) -> float:
        """The share of test rows that are copied."""
        return self.test.size / self.evaluation.test_rows.size

    def where(self, keep: Array) -> "Crossing":
        return replace(self, test=self.test[keep], train=self.train[keep])

    @cached_property
    def distinct(self) -> "Crossing":
        """One pair for each group, so that a row that was copied often counts once."""
        return self.where(np.unique(self.groups[self.test], return_index=True)[1])

    @property
    def share_by_class(self) -> Array:
        y, size = self.evaluation.y, len(self.evaluation.labels.classes)
        if not size:
            return np.empty(0)
        tested = np.bincount(y[self.evaluation.test_rows], minlength=size)
        shares: Array = np.bincount(y[self.test], minlength=size) / np.maximum(tested, 1)
        return shares

    def evidence(self) -> dict[str, object]:
        evaluation, sample = self.evaluation, self.evaluation.out_of_fold
        is_copied = np.isin(sample.identities, self.test)
        evidence: dict[str, object] = {
            "copied_rows": self.test.size,
            "share": self.share,
            "test_rows": self.test,
            "train_rows": self.train,
        }
        for name, rows in (("score_on_copied", is_copied), ("score_on_novel", ~is_copied)):
            if rows.any():
                evidence[name] = measure(sample.take(rows), evaluation.metric, seed=evaluation.seed)
        if classes := evaluation.labels.classes:
            shares = self.share_by_class.tolist()
            evidence["share_by_class"] = dict(zip(map(str, classes), shares, strict=True))
        if evaluation.roles.examples:
            few = self.distinct.test[:_EXAMPLES], self.distinct.train[:_EXAMPLES]
            evidence["examples"] = copy_search(evaluation).examples(evaluation, *few)
        return evidence
