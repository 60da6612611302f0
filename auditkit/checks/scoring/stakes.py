"""Whether the reported result depends on reading scores as probabilities."""

from auditkit.evaluation.evaluation import Evaluation

_OF_COSTS = ("expected_cost", "net_benefit")


def rests_on_probabilities(evaluation: Evaluation) -> bool:
    """Whether the headline scores probabilities, or a cost is attached to acting on them."""
    metric = evaluation.metric
    has_costs = bool(evaluation.roles.costs) or metric.name.startswith(_OF_COSTS)
    return has_costs or metric.uses == "probabilities"
