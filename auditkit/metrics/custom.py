"""A user's function, or a scikit-learn scorer, as a metric."""

import re
import warnings
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from inspect import Parameter, signature
from typing import Any, Literal

import numpy as np

from auditkit.data.labels import Labels
from auditkit.data.sample import Array, Sample, Uses, positions_by_code
from auditkit.errors import UndefinedMetric
from auditkit.metrics.statistic import Formula

_LOSS = re.compile(r"(?!neg_|d2_)(.*_)?(loss|error|deviance|cost|r?mse|ma[ep]e?|brier)(_|$)")
_FAILURES = (ArithmeticError, IndexError, ValueError)


class UserMetric:
    """Calls `function(y, output)` or `scorer(model, X, y)` on the rows of a sample.

    Attributes
    ----------
    uses
        What the function is known to read. If None it gets the scores, or else the predictions.
    """

    def __init__(self, function: Callable[..., Any], uses: Uses | None) -> None:
        self.function = function
        inner = getattr(function, "func", function)
        parameters = _parameters(function)
        self.is_scorer = next(iter(parameters), "") in ("estimator", "model", "clf")
        scored = re.match(r"make_scorer\(<?(\w+)", repr(function))
        self.is_negated = "greater_is_better=False" in repr(function)
        self.name: str = getattr(inner, "__name__", type(inner).__name__).strip("<>")
        if scored:
            self.name = "neg_" * self.is_negated + scored[1]
        is_loss = not self.is_scorer and _LOSS.match(self.name)
        self.direction: Literal["higher", "lower"] = "lower" if is_loss else "higher"
        self.takes_weights = "sample_weight" in parameters
        self.uses = uses
        if uses is None and self.is_scorer:
            self.uses = _asked_for(function)
        elif uses is None and getattr(inner, "__module__", "").startswith("sklearn."):
            reads_labels = "log_loss" not in self.name
            self.uses = "predictions" if reads_labels and {"y_pred", "y2"} & {*parameters} else None

    def reading(self, uses: Uses) -> "UserMetric":
        """The same function, given this kind of output."""
        return UserMetric(self.function, uses)

    def __call__(self, sample: Sample) -> "Called":
        output = sample.predictions if self.uses == "predictions" else sample.scores
        output = sample.predictions if output is None and self.uses is None else output
        if output is None:
            raise UndefinedMetric(f"{self.name} needs {self.uses}, but there are none.")
        if sample.weights is not None and not self.takes_weights:
            raise UndefinedMetric(f"The rows have weights, but {self.name} has no sample_weight.")
        called = Called(
            mass=sample.mass, shape="symmetric", metric=self, sample=sample, output=output
        )
        try:
            called.on(np.ones(len(sample), dtype=np.int64))
        except _FAILURES as error:
            raise UndefinedMetric(f"{self.name} raised {type(error).__name__}: {error}") from error
        return called

    def evaluate(self, sample: Sample, output: Array, rows: Array) -> float:
        """The function's value on the rows at these positions."""
        if sample.task != "ranking" or sample.queries is None:
            return self._call(sample, output, rows)
        distinct, times = np.unique(rows, return_counts=True)
        groups = [distinct[at] for at in positions_by_code(sample.queries[distinct])]
        drawn = [times[np.searchsorted(distinct, group[0])] for group in groups]
        values = [self._call(sample, output, group) for group in groups]
        return float(np.average(values, weights=drawn))

    def _call(self, sample: Sample, output: Array, rows: Array) -> float:
        y, output, classes = sample.y[rows], output[rows], np.arange(len(sample.classes))
        if "pos_label=" in repr(self.function):
            decode = Labels(sample.task, sample.classes).decode
            y, classes = decode(y), decode(classes)
            output = decode(output) if self.uses == "predictions" else output
        weights = {} if sample.weights is None else {"sample_weight": sample.weights[rows]}
        with warnings.catch_warnings(action="ignore"):
            if self.is_scorer:
                return float(self.function(_Replay(classes), output, y, **weights))
            return float(self.function(y, output, **weights))


@dataclass(frozen=True, eq=False, kw_only=True)
class Called(Formula):
    """A statistic that repeats each row as often as it is drawn, and calls a function."""

    metric: UserMetric
    sample: Sample
    output: Array

    def on(self, draws: Array) -> float:
        times = (draws * self.sample.observations).round().astype(np.int64)
        rows = np.repeat(np.arange(len(times)), times)
        return self.metric.evaluate(self.sample, self.output, rows)

    def resampled(self, draws: Array) -> Array:
        values = np.full(len(draws), np.nan)
        for at, line in enumerate(draws):
            # A resample on which the function fails is counted, and reported, as undefined.
            with suppress(*_FAILURES):
                values[at] = self.on(line)
        return values


class _Replay:
    """Stands in for a fitted model: its input is the output that the scorer asks for."""

    def __init__(self, classes: Array) -> None:
        self.classes_ = classes
        self.asked: Uses | None = None

    def __sklearn_tags__(self) -> Any:
        from sklearn.utils import Tags, TargetTags

        kind = "classifier" if len(self.classes_) else "regressor"
        return Tags(estimator_type=kind, target_tags=TargetTags(required=True))

    def predict(self, output: Array) -> Array:
        self.asked = "predictions"
        return output

    def decision_function(self, output: Array) -> Array:
        self.asked = "scores"
        return output

    def predict_proba(self, output: Array) -> Array:
        self.asked = "probabilities"
        return np.column_stack([1 - output, output]) if output.ndim == 1 else output


def _asked_for(scorer: Callable[..., Any]) -> Uses | None:
    labels = np.array([0, 1])
    model = _Replay(labels)
    with warnings.catch_warnings(action="ignore"), suppress(*_FAILURES):
        scorer(model, labels, labels)
    return model.asked or "predictions"


def _parameters(function: Callable[..., Any]) -> Mapping[str, Parameter]:
    try:
        return signature(function).parameters
    except ValueError:
        return {}
