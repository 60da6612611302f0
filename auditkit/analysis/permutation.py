"""Run a whole procedure on shuffled labels, where an honest one scores at chance."""

import math
from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from auditkit.analysis.chance_levels import CHANCE_LEVELS
from auditkit.data.models.libraries import cause
from auditkit.data.sample import Array
from auditkit.data.sorting import positions_by_code
from auditkit.errors import InputError
from auditkit.evaluation.evaluation import Evaluation
from auditkit.metrics.registry import Metric

_MOST_REDRAWS = 100


@dataclass(frozen=True, eq=False)
class Procedure:
    """A user's `evaluate`, with the data that it takes and the metric that it returns."""

    evaluate: Callable[[Any, Any], Any]
    X: Any
    y: Any
    metric: Metric

    def score(self, donors: Array | None = None) -> float:
        """Run on copies of the data, each row taking the label of its donor if there are any."""
        labels = "the real labels" if donors is None else "shuffled labels"
        arguments = deepcopy((self.X, self.y if donors is None else _taken(self.y, donors)))
        try:
            returned = self.evaluate(*arguments)
        except Exception as error:
            raise InputError(
                f"evaluate raised {cause(error)}, on {labels}. It must run on any order of y."
            ) from error
        if not isinstance(returned, int | float | np.number) or not math.isfinite(returned):
            raise InputError(
                f"evaluate returned {returned!r:.60} on {labels}. Return one finite number, such "
                "as the mean score of the folds."
            )
        lowest, highest = self.metric.bounds
        if not lowest - 1e-9 <= returned <= highest + 1e-9:
            raise InputError(
                f"evaluate returned {returned:.4g}, but {self.metric.name} lies from {lowest:g} to "
                f"{highest:g}. Return that metric, neither negated nor as a percentage."
            )
        return float(returned)


def shuffled_runs(procedure: Procedure, labels: Evaluation) -> Iterator[tuple[float, float]]:
    """Without end: the score on newly shuffled labels, and the chance level for those."""
    rng = labels.rng("permutations")
    while True:
        donors = _donors(labels, rng)
        chance = CHANCE_LEVELS[procedure.metric.name](rng.permutation(labels.y[donors]))
        yield procedure.score(donors), chance


def _donors(labels: Evaluation, rng: np.random.Generator) -> Array:
    """For each row, the row whose label it takes. An entity takes all its labels from one other."""
    if labels.entities is None:
        return rng.permutation(len(labels.y))
    members = positions_by_code(labels.entities)
    donors = np.empty(len(labels.y), dtype=np.int64)
    for _ in range(_MOST_REDRAWS):
        for rows, other in zip(members, rng.permutation(len(members)), strict=True):
            donors[rows] = np.resize(rng.permutation(members[other]), len(rows))
        if not labels.labels.classes or np.isin(labels.y, labels.y[donors]).all():
            return donors
    raise InputError(
        "Shuffling by entity keeps losing a class. Merge rare classes, or drop entity=."
    )


def _taken(y: Any, donors: Array) -> Any:
    """The labels of the donors, in a container like the caller's and under the same index."""
    if isinstance(y, pd.Series | pd.DataFrame):
        return y.take(donors).set_axis(y.index)
    if isinstance(y, list | tuple):
        return type(y)(y[at] for at in donors)
    return y.take(donors, axis=0) if isinstance(y, np.ndarray) else y[donors]
