"""Views: parts of an image or a text, and how well each predicts the target alone."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from importlib import import_module

import numpy as np

from auditkit.analysis.confounding.strata import label_classes
from auditkit.data.models import Model
from auditkit.evaluation.evaluation import Evaluation
from auditkit.evaluation.source import Source
from auditkit.evaluation.splits import Split, deal_groups
from auditkit.metrics.registry import Metric
from auditkit.stats.measuring import difference
from auditkit.stats.results import Difference

ANY_SHARE = np.inf
_MODULES = {"image": "images.views", "text": "text.views"}
_FOLDS = 5


@dataclass(frozen=True, eq=False)
class View:
    """A part of the inputs.

    Attributes
    ----------
    name
        The subject of a sentence, as in "the frame" or "the text's length".
    model
        An unfitted model that sees only this part, as `adapt(estimator, layout=part)` does.
        `part` gets the evaluation's inputs, indexed by table position.
    columns
        The columns that the part is taken from.
    fair_share
        How much of the model's gain over chance it may give for a good reason. With `ANY_SHARE`,
        it is only reported.
    """

    name: str
    model: Model
    columns: tuple[str, ...]
    fair_share: float = 0


def views_of(evaluation: Evaluation) -> Iterable[View]:
    """What `views(evaluation)` in the modality's module offers."""
    module = import_module(f"auditkit.analysis.{_MODULES[evaluation.roles.modality]}")
    views: Iterable[View] = module.views(evaluation)
    return views


def seen_through(evaluation: Evaluation, view: View) -> Evaluation:
    """The pooled evaluation of the view's model: on the same splits or, without any, on folds."""
    return replace(
        evaluation,
        source=Source(view.model, is_reference=True),
        refits=True,
        roles=replace(evaluation.roles, threshold=None),
        splits=evaluation.splits if evaluation.has_train else _folds(evaluation),
        edits=(*evaluation.edits, *evaluation.masks),
        masks=(),
        strata=None,
    )


def gain_over_chance(seen: Evaluation, metric: Metric) -> Difference:
    """The score, less that of giving every row the same output."""
    sample = seen.sample
    if sample.classes:
        blind = replace(sample, scores=np.full_like(sample.scored, 1 / len(sample.classes)))
    else:
        mean = np.average(sample.y, weights=sample.mass)
        blind = replace(sample, predictions=np.full(len(sample), mean))
    return difference(blind, sample, metric, seed=seen.seed)


def _folds(evaluation: Evaluation) -> tuple[Split, ...]:
    sample = evaluation.out_of_fold
    rows = sample.identities
    groups = rows if sample.entities is None else sample.entities
    dealt = deal_groups(groups, label_classes(sample), _FOLDS, evaluation.rng("views"))
    return tuple(Split(rows[dealt != at], rows[dealt == at], at) for at in np.unique(dealt))
