"""What crosses between environments: Parquet and JSON, which depend on no library's version."""

import inspect
import json
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from importlib import import_module
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer
from sklearn.pipeline import Pipeline

_TABLES = ("train", "test", "fresh", "recorded")


@dataclass(frozen=True, eq=False, kw_only=True)
class Study:
    """A case as the peers get it. Classes are numbered from 0, and times are dates.

    Attributes
    ----------
    train, test
        Without a split, `train` is the whole table. Under cross-validation, the first of `folds`.
    context
        Columns that the model does not read, and by which an audit may divide the rows.
    model
        Unfitted, as `described` gives it.
    recorded
        By row label, the output of a model that came fitted, or a column of scores: a column
        for each class, or one for a regression.
    """

    train: pd.DataFrame
    test: pd.DataFrame | None = None
    fresh: pd.DataFrame | None = None
    recorded: pd.DataFrame | None = None
    target: str
    task: str
    features: list[str]
    context: list[str] = field(default_factory=list)
    entity: str | None = None
    time: str | None = None
    folds: int = 1
    model: Any = None

    def write(self, folder: Path) -> None:
        values = {spec.name: getattr(self, spec.name) for spec in fields(self)}
        for name in _TABLES:
            if (table := values.pop(name)) is not None:
                table.to_parquet(folder / f"{name}.parquet", index=True)
        (folder / "study.json").write_text(json.dumps(values), encoding="utf-8")

    @classmethod
    def read(cls, folder: Path) -> Self:
        tables = {path.stem: pd.read_parquet(path) for path in folder.glob("*.parquet")}
        return cls(**tables, **json.loads((folder / "study.json").read_text(encoding="utf-8")))

    def estimator(self, columns: list[str]) -> Any:
        """The unfitted model, for tables with these columns. It still reads only its features."""
        model = rebuilt(self.model, self._frozen)
        if columns == self.features:
            return model
        inputs = ColumnTransformer(
            [("features", "passthrough", self.features)], verbose_feature_names_out=False
        )
        steps = model.steps if isinstance(model, Pipeline) else [("model", model)]
        return Pipeline([("inputs", inputs.set_output(transform="pandas")), *steps])

    def _frozen(self, step: Any) -> Any:
        """In every case that has a frozen step, it has learnt from all the rows."""
        from sklearn.frozen import FrozenEstimator  # from scikit-learn 1.6

        table = pd.concat([self.train, self.test])
        return FrozenEstimator(step.fit(table[self.features], table[self.target]))


@dataclass(frozen=True)
class Alarm:
    check: str
    columns: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Answer:
    """What a peer said. `seconds` are of CPU, and leave out its imports."""

    alarms: list[Alarm]
    crashes: list[str] = field(default_factory=list)
    seconds: float = 0.0

    @classmethod
    def parse(cls, values: dict[str, Any]) -> Self:
        return cls(**{**values, "alarms": [Alarm(**alarm) for alarm in values["alarms"]]})


def output_of(fitted: Any, inputs: pd.DataFrame) -> np.ndarray:
    """A column of probabilities for each class, or one of predicted values."""
    return getattr(fitted, "predict_proba", fitted.predict)(inputs).reshape(len(inputs), -1)


def described(value: Any) -> Any:
    """An estimator as JSON: its public name, and the settings that are not the defaults."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, list | tuple):
        return {type(value).__name__: [described(item) for item in value]}
    if hasattr(value, "get_n_splits"):
        # Older encoders take only a number of folds.
        return value.get_n_splits()
    kind = type(value)
    if kind.__name__ == "FrozenEstimator":
        return {"frozen": described(value.estimator)}
    if not kind.__module__.startswith("sklearn."):
        raise TypeError(f"{value!r} is not of scikit-learn, so a peer could not rebuild it.")
    settings = {
        name: described(getattr(value, name))
        for name, parameter in inspect.signature(kind).parameters.items()
        if repr(getattr(value, name)) != repr(parameter.default)
    }
    return {"module": kind.__module__.split("._")[0], "class": kind.__name__, "settings": settings}


def rebuilt(description: Any, freeze: Callable[[Any], Any]) -> Any:
    match description:
        case {"list": items}:
            return [rebuilt(item, freeze) for item in items]
        case {"tuple": items}:
            return tuple(rebuilt(item, freeze) for item in items)
        case {"frozen": step}:
            return freeze(rebuilt(step, freeze))
        case {"module": module, "class": name, "settings": settings}:
            kind = getattr(import_module(module), name)
            return kind(**{key: rebuilt(value, freeze) for key, value in settings.items()})
    return description
