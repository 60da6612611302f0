"""The metrics that a report lists beside its headline."""

from auditkit.evaluation.evaluation import Evaluation
from auditkit.metrics.registry import get
from auditkit.stats.results import Estimate

_OF_LABELS = ("accuracy", "balanced_accuracy", "precision", "recall", "f1")
_USUAL = {
    "binary": (
        *("roc_auc", "average_precision", *_OF_LABELS, "specificity"),
        *("false_positive_rate", "false_negative_rate", "log_loss", "brier"),
    ),
    "multiclass": ("roc_auc", *_OF_LABELS, "log_loss", "brier"),
    "regression": ("r2", "mae", "rmse"),
    "ranking": (),
    "density": (),
}


def scorecard(evaluation: Evaluation) -> dict[str, Estimate]:
    """The usual metrics of the task, for the model as it was handed in."""
    others = {name: evaluation.score(get(name)) for name in _USUAL[evaluation.labels.task]}
    return {evaluation.metric.name: evaluation.score(), **others}
