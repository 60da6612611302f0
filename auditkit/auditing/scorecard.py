"""The metrics that a report lists beside its headline."""

from auditkit.evaluation.evaluation import Evaluation
from auditkit.evaluation.headline import cost_matrix
from auditkit.metrics.registry import get
from auditkit.stats.results import Estimate

_OF_SCORES = ("roc_auc", "average_precision")
_OF_LABELS = ("accuracy", "balanced_accuracy", "precision", "recall", "f1", "mcc")
_OF_NEGATIVES = ("specificity", "npv", "false_positive_rate", "false_negative_rate")
_OF_PROBABILITIES = ("log_loss", "brier", "ece")
_ERROR_QUANTILES = tuple(f"error_quantile(quantile={share})" for share in (0.5, 0.9, 0.99))
_USUAL = {
    "binary": (*_OF_SCORES, *_OF_LABELS, *_OF_NEGATIVES, *_OF_PROBABILITIES),
    "multiclass": (*_OF_SCORES, *_OF_LABELS, *_OF_PROBABILITIES),
    "regression": ("r2", "mae", "rmse", "mse", *_ERROR_QUANTILES, "max_error"),
    "ranking": ("ndcg", "ndcg@10", "map", "mrr", "precision@10", "recall@10", "r_precision"),
    "density": ("mean_log_likelihood",),
}


def scorecard(evaluation: Evaluation) -> dict[str, Estimate]:
    """The headline, any declared cost and the task's usual metrics, for the model as handed in."""
    costs = cost_matrix(evaluation.roles.costs)
    metrics = [get("expected_cost", costs=costs)] if costs else []
    metrics += map(get, _USUAL[evaluation.labels.task])
    headline = evaluation.metric.name
    others = {each.name: evaluation.score(each) for each in metrics if each.name != headline}
    return {headline: evaluation.score(), **others}
