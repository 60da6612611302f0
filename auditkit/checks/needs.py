"""What a check needs in order to run, and what to tell the user who has not given it."""

from collections.abc import Callable
from dataclasses import dataclass

from auditkit.evaluation.evaluation import Evaluation


@dataclass(frozen=True)
class Need:
    """A condition on the inputs. `lacking` completes the sentence "It needs …"."""

    holds: Callable[[Evaluation], object]
    lacking: str


NEEDS = {
    "train": Need(lambda e: e.has_train, "train rows: pass train=, split= or cv="),
    "inputs": Need(
        lambda e: e.inputs and (e.has_train or e.can_predict),
        "to know the model's inputs: pass train= or model=",
    ),
    "model": Need(lambda e: e.can_predict, "the model itself: pass model="),
    "entity": Need(lambda e: e.roles.entity, "the patient, user or device: pass entity="),
    "time": Need(lambda e: e.roles.time, "the time of each row: pass time="),
    "subgroups": Need(lambda e: e.roles.subgroups, "the groups to compare: pass subgroups="),
    "confounders": Need(lambda e: e.roles.confounders, "a site or source: pass confounders="),
    "suspects": Need(lambda e: e.roles.suspects, "what the model must not use: pass suspects="),
    "table": Need(lambda e: e.roles.modality == "table", "a model of columns"),
    "image": Need(lambda e: e.roles.image, "images: pass image="),
    "text": Need(lambda e: e.roles.text, "text: pass text="),
    "target": Need(
        lambda e: e.labels.task in ("binary", "multiclass", "regression"),
        "a classification or a regression",
    ),
    "classes": Need(lambda e: e.labels.classes, "a classification"),
    "binary": Need(lambda e: e.labels.task == "binary", "two classes"),
    "scores": Need(lambda e: e.sample.scores is not None, "scores, not only predictions"),
    "yours": Need(lambda e: not e.source.is_reference, "your own model: pass model= or scores="),
    "predictions": Need(
        lambda e: e.sample.predictions is not None, "predicted labels: pass threshold="
    ),
}
