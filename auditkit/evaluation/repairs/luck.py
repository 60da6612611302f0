"""Take the winner's luck off a score."""

from dataclasses import dataclass, replace

from auditkit.evaluation.evaluation import Evaluation
from auditkit.stats.results import Difference


@dataclass(frozen=True)
class DiscountLuck:
    """Lower the score by the luck that it holds for being the best of several."""

    luck: Difference

    @property
    def label(self) -> str:
        return "without the luck of being picked"

    @property
    def advice(self) -> str:
        return "Choose between models on validation rows, and score the choice once on new rows."

    def edit(self, evaluation: Evaluation) -> Evaluation:
        # Nobody picked the reference model, so it has no such luck.
        is_picked = not evaluation.source.is_reference
        return replace(evaluation, allowance=self.luck) if is_picked else evaluation
