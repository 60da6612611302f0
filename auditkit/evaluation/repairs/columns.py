"""Take columns away from the model."""

from dataclasses import dataclass, replace

from auditkit.errors import CannotScore, listing
from auditkit.evaluation.evaluation import Evaluation
from auditkit.evaluation.masks import ConditionalMean, Constant


@dataclass(frozen=True)
class DropColumns:
    """Refit without the columns or, where the model cannot be refitted, mask them.

    A user's pipeline names its columns, so they stay in the frame, holding one constant.
    """

    columns: tuple[str, ...]

    @property
    def label(self) -> str:
        return f"without {listing(self.columns, most=3)}"

    @property
    def advice(self) -> str:
        return f"Retrain without {listing(self.columns)}."

    def edit(self, evaluation: Evaluation) -> Evaluation:
        blanked = replace(evaluation, dropped=evaluation.dropped | set(self.columns))
        if evaluation.can_refit:
            return replace(blanked, refits=True, edits=(*evaluation.edits, Constant(self.columns)))
        if evaluation.can_predict:
            # One joint mask: masked one by one, redundant leaks would fill each other back in.
            others = [mask for mask in evaluation.masks if not isinstance(mask, ConditionalMean)]
            joint = ConditionalMean(tuple(sorted(blanked.dropped)))
            return replace(blanked, masks=(joint, *others))
        raise CannotScore("removing a column needs the model, or train rows: pass model= or train=")
