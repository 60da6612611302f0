"""The Model: what an audit may ask of any estimator or function."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from auditkit.data.labels import Labels
from auditkit.data.models import outputs
from auditkit.data.models.cloning import can_clone, fresh_clone
from auditkit.data.models.layouts import Arrange, Layout, arrangement, as_frame
from auditkit.data.models.outputs import Output
from auditkit.data.sample import Array
from auditkit.errors import InputError


@dataclass(frozen=True, eq=False)
class Model:
    """A user's model behind one interface. Make one with `adapt`."""

    estimator: Any
    is_fitted: bool
    features: tuple[str, ...] | None
    arrange: Arrange
    trainer: Callable[[Any, Any], Any] | None

    @cached_property
    def name(self) -> str:
        return str(getattr(self.estimator, "__name__", type(self.estimator).__name__))

    @cached_property
    def can_refit(self) -> bool:
        return self.trainer is not None or can_clone(self.estimator)

    @cached_property
    def classes(self) -> tuple[object, ...] | None:
        classes = getattr(self.estimator, "classes_", None)
        return None if classes is None else tuple(np.asarray(classes).tolist())

    @cached_property
    def is_regressor(self) -> bool | None:
        if not hasattr(self.estimator, "__sklearn_tags__"):
            return None
        kind = self.estimator.__sklearn_tags__().estimator_type
        return {"regressor": True, "classifier": False}.get(kind)

    def fit(
        self, inputs: pd.DataFrame, y: Array | None, *, counts: Array | None = None, seed: int = 0
    ) -> "Model":
        """A new model fitted on these rows, each repeated `counts` times."""
        if counts is not None:
            rows = np.repeat(np.arange(len(inputs)), counts.astype(int))
            inputs, y = inputs.iloc[rows], None if y is None else y[rows]
        trainer = self.trainer or fresh_clone(self.estimator, seed).fit
        fitted = trainer(self._argument(inputs), y)
        features = self.features or tuple(inputs.columns)
        return replace(self, estimator=fitted, is_fitted=True, features=features)

    def predict(self, inputs: pd.DataFrame, labels: Labels) -> Output:
        """The model's output on these rows, in the terms of `labels`."""

        def call(method: str) -> Array:
            function = getattr(self.estimator, method, self.estimator)
            return outputs.per_row(function(self._argument(inputs)), len(inputs))

        if not labels.classes:
            method = "score_samples" if labels.task == "density" else "predict"
            values = outputs.finite(outputs.single_column(call(method)))
            return Output(predictions=values) if labels.task == "regression" else Output(values)
        if self.classes is None:
            return outputs.interpret(call("predict"), len(inputs), labels, None)
        predictions = outputs.predicted_labels(call("predict"), labels)
        for method in ("predict_proba", "decision_function"):
            if hasattr(self.estimator, method):
                proba = method == "predict_proba"
                scores = outputs.class_scores(
                    call(method), self.classes, labels, probabilities=proba
                )
                return Output(scores, predictions, proba)
        return Output(predictions=predictions)

    def _argument(self, inputs: pd.DataFrame) -> Any:
        return self.arrange(inputs if self.features is None else inputs[list(self.features)])


def adapt(
    model: Any = None, *, fit: Callable[[Any, Any], Any] | None = None, layout: Layout = "frame"
) -> Model:
    """Put an estimator, a function of the inputs or a `fit(X, y)` function behind `Model`."""
    from sklearn.exceptions import NotFittedError
    from sklearn.utils.validation import check_is_fitted

    if model is None and fit is None:
        raise InputError("There is no model. Pass model, or fit=lambda X, y: model.")
    is_fitted = model is not None
    if hasattr(model, "__sklearn_tags__"):
        try:
            check_is_fitted(model)
        except NotFittedError:
            is_fitted = False
    names = getattr(model, "feature_names_in_", None)
    features = None if names is None else tuple(map(str, names))
    arrange = as_frame if features and not callable(layout) else arrangement(layout)
    return Model(model, is_fitted, features, arrange, fit)
