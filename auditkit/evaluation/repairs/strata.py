"""Score within the strata of a confounder."""

from dataclasses import dataclass, replace

import numpy as np

from auditkit.data.sample import Array
from auditkit.errors import CannotScore
from auditkit.evaluation.evaluation import Evaluation


@dataclass(frozen=True, eq=False)
class WithinStrata:
    """Compare rows only with others of their stratum. The predictions stay as they are.

    `codes` has one per table row; `what` names a stratum, as in "'site'" or "band of 'age'".
    """

    codes: Array
    what: str

    @property
    def label(self) -> str:
        return f"within each {self.what}"

    @property
    def advice(self) -> str:
        return f"Report the score within each {self.what}."

    def edit(self, evaluation: Evaluation) -> Evaluation:
        if evaluation.labels.task == "regression" and evaluation.metric.is_loss:
            raise CannotScore(
                f"the errors are just as large {self.label}. What falls is the share of the "
                "target's spread that the model explains: to price that, pass metric='r2'"
            )
        earlier = evaluation.strata
        strata = self.codes if earlier is None else crossed(earlier, self.codes)
        return replace(evaluation, strata=strata)


def crossed(first: Array, second: Array) -> Array:
    """A code for each combination of two codes that occurs."""
    codes: Array = np.unique(first * (second.max() + 1) + second, return_inverse=True)[1]
    return codes
