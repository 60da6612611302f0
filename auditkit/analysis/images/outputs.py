"""A model's outputs as a matrix, so that changes to them are measured alike for every task."""

from auditkit.analysis.confounding.strata import scored
from auditkit.data.sample import Array, Sample
from auditkit.evaluation.evaluation import Evaluation


def outputs_of(sample: Sample) -> Array:
    """A row for each of the sample's, and a column for each of `output_names`."""
    values = scored(sample).scored if sample.classes else sample.predicted
    return values.reshape(len(sample), -1).astype(float)


def output_names(evaluation: Evaluation) -> list[str]:
    classes = evaluation.labels.classes
    scored_classes = classes[1:] if evaluation.labels.task == "binary" else classes
    return [f"score for {label!r}" for label in scored_classes] or ["prediction"]
