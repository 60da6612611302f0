"""Undo oversampling that was done before the split."""

from dataclasses import dataclass, replace

import numpy as np

from auditkit.data.sample import Array
from auditkit.evaluation.evaluation import Evaluation
from auditkit.evaluation.repairs.grouping import rescored
from auditkit.evaluation.splits import Split


@dataclass(frozen=True, eq=False)
class ResampleAfterSplit:
    """Test on real rows only, and train on only the synthetic rows that come from train rows.

    `parents` has a row for each table row: the two rows that it was made from, or itself twice.
    """

    parents: Array

    @property
    def label(self) -> str:
        return "with only train rows oversampled"

    @property
    def advice(self) -> str:
        return "Split the original rows first, and oversample only the train side of each split."

    def edit(self, evaluation: Evaluation) -> Evaluation:
        is_real = self.parents[:, 0] == np.arange(len(self.parents))
        splits = [
            replace(split, test=split.test[is_real[split.test]]) for split in evaluation.splits
        ]
        if not evaluation.can_refit:
            return rescored(evaluation, [self._on_unseen_rows(split) for split in splits])
        rows = evaluation.original.used_rows
        splits = [
            replace(split, train=rows[np.isin(self.parents[rows], split.train).all(axis=1)])
            for split in splits
        ]
        return replace(rescored(evaluation, splits), refits=True)

    def _on_unseen_rows(self, split: Split) -> Split:
        return replace(split, test=split.test[~np.isin(split.test, self.parents[split.train])])
