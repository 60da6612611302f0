"""Train on the past, and test on what follows it."""

from dataclasses import dataclass, replace

import numpy as np

from auditkit.data.sample import Array
from auditkit.errors import CannotScore
from auditkit.evaluation.evaluation import Evaluation
from auditkit.evaluation.forward import forward_splits
from auditkit.evaluation.repairs.grouping import KeepTogether, rescored
from auditkit.evaluation.repairs.synthetic import ResampleAfterSplit
from auditkit.evaluation.splits import Split

# Rows that are close in time vary together, so an interval rests on this many spells of them.
_SPELLS = 40


@dataclass(frozen=True, eq=False)
class SplitForward:
    """Refit on the past of each test row or, failing that, score only rows later than train.

    `times` has a number for each table row, and `gap` is in its units. The periods share the
    later half of the rows.
    """

    times: Array
    n_periods: int
    gap: float | None = None

    @property
    def label(self) -> str:
        return "on the later rows, trained only on their past"

    @property
    def advice(self) -> str:
        return (
            "Train on earlier rows and test on later ones, with a gap as long as a label takes "
            "to be known, as auditkit.LeakFreeSplit(time=...) does."
        )

    def edit(self, evaluation: Evaluation) -> Evaluation:
        if not evaluation.can_refit:
            return rescored(evaluation, [self._after_train(split) for split in evaluation.splits])
        periods = forward_splits(
            self.times, evaluation.original.used_rows, self.n_periods, self.gap
        )
        splits = tuple(split for split in periods if split.train.size)
        if not splits:
            raise CannotScore("no row is early enough to train on before the gap")
        spells = self._spells(evaluation, sum(split.test.size for split in splits))
        forward = replace(evaluation, splits=splits, periods=spells, refits=True)
        # These splits are new, so earlier repairs of the old ones are made again.
        for repair in evaluation.repairs:
            if isinstance(repair, ResampleAfterSplit | KeepTogether):
                forward = repair.edit(forward)
        return forward

    def _spells(self, evaluation: Evaluation, n_tested: int) -> Array:
        ordered = np.sort(self.times[evaluation.original.used_rows])
        return np.searchsorted(ordered[:: -(-n_tested // _SPELLS)], self.times, side="right")

    def _after_train(self, split: Split) -> Split:
        trained_until = self.times[split.train].max() + (self.gap or 0)
        return replace(split, test=split.test[self.times[split.test] > trained_until])
