"""Walk the fitted transformers of a model, each with the input that it gets."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from auditkit.data.sample import Array


@dataclass(frozen=True, eq=False)
class Step:
    """A transformer, its input for all rows, and the outermost FrozenEstimator around it.

    The last step is the model itself where that can transform too, as a stack of models can.
    """

    transformer: Any
    inputs: Any
    frozen: Any = None
    is_last: bool = True

    @property
    def name(self) -> str:
        return type(self.transformer).__name__

    @property
    def reads_labels(self) -> bool:
        tags = getattr(self.transformer, "__sklearn_tags__", None)
        # Univariate selectors read the labels without declaring that they need them.
        is_selector = hasattr(self.transformer, "score_func")
        return tags is None or is_selector or bool(tags().target_tags.required)

    def rows(self, positions: Array) -> Any:
        """A copy of these rows of the input."""
        if isinstance(self.inputs, pd.DataFrame | pd.Series):
            return self.inputs.take(positions)
        if isinstance(self.inputs, list):
            return [self.inputs[at] for at in positions]
        return self.inputs[positions]


def fitted_steps(estimator: Any, inputs: Any, frozen: Any = None) -> Iterator[Step]:
    """The transformers within pipelines, unions, searches and frozen estimators, in order."""
    from sklearn.compose import ColumnTransformer
    from sklearn.frozen import FrozenEstimator
    from sklearn.pipeline import FeatureUnion, Pipeline

    if isinstance(estimator, FrozenEstimator):
        yield from fitted_steps(
            estimator.estimator, inputs, estimator if frozen is None else frozen
        )
    elif hasattr(estimator, "best_estimator_"):
        yield from fitted_steps(estimator.best_estimator_, inputs, frozen)
    elif isinstance(estimator, Pipeline):
        *earlier, last = (step for _, step in estimator.steps)
        for step in earlier:
            # Samplers and "passthrough" leave the rows of a prediction as they are.
            if hasattr(step, "transform"):
                yield from (replace(s, is_last=False) for s in fitted_steps(step, inputs, frozen))
                inputs = step.transform(inputs.copy())
        yield from fitted_steps(last, inputs, frozen)
    elif isinstance(estimator, ColumnTransformer):
        for name, inner, columns in estimator.transformers_:
            span = estimator.output_indices_[name]
            if span.stop > span.start:
                yield from fitted_steps(inner, _selected(inputs, columns), frozen)
    elif isinstance(estimator, FeatureUnion):
        for _, member in estimator.transformer_list:
            yield from fitted_steps(member, inputs, frozen)
    elif hasattr(estimator, "transform") and hasattr(estimator, "get_params"):
        yield Step(estimator, inputs, frozen)


def _selected(inputs: Any, columns: Any) -> Any:
    if not isinstance(inputs, pd.DataFrame):
        return inputs[:, columns]
    keys = [columns.start, columns.stop] if isinstance(columns, slice) else np.ravel(columns)
    return (inputs.loc if any(isinstance(key, str) for key in keys) else inputs.iloc)[:, columns]
