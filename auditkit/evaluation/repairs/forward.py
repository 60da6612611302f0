"""Train on the past, and test on what follows it."""

from dataclasses import dataclass, replace

from auditkit.data.sample import Array
from auditkit.evaluation.evaluation import CannotScore, Evaluation
from auditkit.evaluation.forward import forward_splits
from auditkit.evaluation.repairs.grouping import KeepTogether, rescored
from auditkit.evaluation.repairs.synthetic import ResampleAfterSplit
from auditkit.evaluation.splits import Split, whole_folds

_MOST_PERIODS = 5


@dataclass(frozen=True, eq=False)
class SplitForward:
    """Refit on the past of each test row or, failing that, score only rows later than train.

    `times` has a number for each table row, and `gap` is in its units.
    """

    times: Array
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
        splits = tuple(split for split in self._splits(evaluation) if split.train.size)
        if not splits:
            raise CannotScore("no row is early enough to train on before the gap")
        forward = replace(evaluation, splits=splits, refits=True)
        # These splits are new, so earlier repairs of the old ones are made again.
        for repair in evaluation.repairs:
            if isinstance(repair, ResampleAfterSplit | KeepTogether):
                forward = repair.edit(forward)
        return forward

    def _splits(self, evaluation: Evaluation) -> list[Split]:
        """A hold-out stays one split of the same size; folds become periods."""
        given = evaluation.original
        rows, n_folds = given.used_rows, len(whole_folds(given.splits))
        if n_folds > 1:
            return forward_splits(self.times, rows, min(n_folds, _MOST_PERIODS), self.gap)
        tested = min(given.test_rows.size / rows.size, 0.5)
        return forward_splits(self.times, rows, 1, self.gap, tested)

    def _after_train(self, split: Split) -> Split:
        trained_until = self.times[split.train].max() + (self.gap or 0)
        return replace(split, test=split.test[self.times[split.test] > trained_until])
