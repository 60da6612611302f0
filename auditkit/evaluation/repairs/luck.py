"""Take the winner's luck off a score."""

import math
from dataclasses import dataclass, replace

from auditkit.evaluation.evaluation import Evaluation
from auditkit.stats.intervals import two_sided_p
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
        if evaluation.source.is_reference:
            return evaluation
        is_another_fit = evaluation.refits and bool(evaluation.repairs)
        return replace(evaluation, allowance=_some_of(self.luck) if is_another_fit else self.luck)


def _some_of(luck: Difference) -> Difference:
    """A fit on other rows or columns keeps none of a seed's luck, and may keep a setting's."""
    value = luck.value / 2
    # That of a share which is as likely to be anywhere from none to all.
    error = math.hypot(luck.value / math.sqrt(12), luck.standard_error / 2)
    note = "An earlier repair refitted the model, which may keep none of its luck or all of it."
    p_value = two_sided_p(value, error)
    return replace(luck, value=value, low=0.0, standard_error=error, note=note, p_value=p_value)
