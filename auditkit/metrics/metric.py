"""The Metric: what a way of scoring declares, and how it meets a sample."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from auditkit.data.sample import Array, Sample, Task, Uses
from auditkit.data.vectors import faulty_sum
from auditkit.errors import UndefinedMetric
from auditkit.metrics import custom, grouping
from auditkit.metrics.statistic import Statistic

Direction = Literal["higher", "lower"]
CLASSIFICATION: tuple[Task, ...] = ("binary", "multiclass")


@dataclass(frozen=True, eq=False, kw_only=True)
class Metric:
    """A way to score a model, with its options set. `get` makes one.

    Attributes
    ----------
    name
        For a built-in metric, a name that `get` accepts, options included.
    direction
        Which way is better.
    uses
        What it reads of a model's output: "scores", "probabilities" or "predictions".
    is_loss
        Whether its scale depends on the data, so that changes are judged in relative terms.
    symmetric
        Whether it is the same whichever class is called positive.
    usual_threshold
        What decides a row from its probability, when no threshold is given.
    """

    name: str
    direction: Direction
    bounds: tuple[float, float]
    tasks: tuple[Task, ...]
    uses: Uses
    is_loss: bool = False
    symmetric: bool = field(default=False, repr=False)
    usual_threshold: float = field(default=0.5, repr=False)
    build: grouping.Builder = field(repr=False)
    within_strata: Callable[[grouping.Builder, Sample, Array], Statistic] = field(
        default=grouping.with_balanced_strata, repr=False
    )

    @property
    def is_built_in(self) -> bool:
        return not isinstance(self.build, custom.UserMetric)

    def compute(self, sample: Sample) -> float:
        """The value on a sample. Raises UndefinedMetric, with the reason, if it has none."""
        return self.statistic(sample).value

    def value_or_nan(self, sample: Sample) -> float:
        """The value on a sample, or NaN if it has none."""
        try:
            return self.compute(sample)
        except UndefinedMetric:
            return np.nan

    def statistic(self, sample: Sample) -> Statistic:
        """Lay the metric out on a sample, by stratum or by fold if it has those."""
        if sample.task not in self.tasks:
            raise UndefinedMetric(
                f"{self.name} is for {' and '.join(self.tasks)} tasks, not {sample.task}."
            )
        _require_rows(sample)
        if self.is_built_in:
            require_output(self.name, self.uses, sample)
        if sample.strata is not None:
            # Strata are too small to cut by fold, but a budget of k rows is each fold's own.
            folds = sample.folds if "@" in self.name else None
            return self.within_strata(self._by_fold, replace(sample, folds=folds), sample.strata)
        return self._by_fold(sample)

    def _by_fold(self, sample: Sample) -> Statistic:
        if sample.folds is not None:
            return grouping.over_folds(self._defined, sample, sample.folds)
        return self._defined(sample)

    def _defined(self, sample: Sample) -> Statistic:
        _require_rows(sample)
        statistic = self.build(sample.with_moderate_weights() if self.is_built_in else sample)
        if not np.isfinite(statistic.value):
            raise UndefinedMetric(f"{self.name} has no finite value on these rows.")
        return statistic


def _require_rows(sample: Sample) -> None:
    if not sample.observations.any():
        raise UndefinedMetric("There are no rows with any weight.")


def require_output(name: str, uses: Uses, sample: Sample) -> None:
    """Raise UndefinedMetric unless the sample holds this kind of output."""
    scores = sample.scores
    if uses == "predictions":
        if sample.predictions is None:
            raise UndefinedMetric(f"{name} needs predictions, or scores and a threshold.")
    elif scores is None:
        raise UndefinedMetric(f"{name} needs {uses}, but there are only predictions.")
    elif uses == "probabilities" and not sample.has_unit_scores:
        raise UndefinedMetric(
            f"{name} needs probabilities, but the scores run from {scores.min():.4g} to "
            f"{scores.max():.4g}."
        )
    elif uses == "probabilities" and scores.ndim == 2 and (fault := faulty_sum(scores)):
        raise UndefinedMetric(f"{name} needs probabilities, but {fault}.")
