"""The fields of text that a model reads."""

from auditkit.errors import CannotScore
from auditkit.evaluation.evaluation import Evaluation


def fields_of(evaluation: Evaluation) -> tuple[str, ...]:
    """The text columns that no repair has dropped."""
    fields = tuple(name for name in evaluation.roles.text if name in evaluation.features)
    if not fields:
        raise CannotScore("no text column is left")
    return fields
