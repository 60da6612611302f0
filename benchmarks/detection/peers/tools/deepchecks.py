"""deepchecks' full suite. An alarm is a condition that fails or warns."""

from collections.abc import Iterator
from typing import Any

import pandas as pd
from deepchecks.core import ConditionCategory, errors
from deepchecks.tabular import Dataset, context, suites

from benchmarks.detection.peers.exchange import Alarm, Answer, Study

_ALARMING = (ConditionCategory.FAIL, ConditionCategory.WARN)
# scikit-learn 1.5 scores a regressor only by a method of this name. Without it, several checks
# would crash on every regression, through no fault of their own.
context._DummyModel._predict.__name__ = "predict"


def examine(study: Study) -> Answer:
    # It looks for weak segments only among features, so it is told that the context is some.
    columns = [*study.features, *study.context]
    train, test, fresh = (
        None if table is None else _dataset(study, table, columns)
        for table in (study.train, study.test, study.fresh)
    )
    runs = [suites.full_suite().run(train, test, with_display=False, **_model(study, columns))]
    if fresh is not None:
        if not fresh.has_label():
            train = _dataset(study, study.train.drop(columns=study.target), columns)
        runs.append(suites.train_test_validation().run(train, fresh, with_display=False))
    return Answer(
        [alarm for run in runs for alarm in _alarms(run, columns)],
        [
            f"{type(failure.check).__name__}: {type(failure.exception).__name__}"
            for run in runs
            for failure in run.get_not_ran_checks()
            # Its own errors say that a check does not apply.
            if not isinstance(failure.exception, errors.DeepchecksBaseError)
        ],
    )


def _dataset(study: Study, table: pd.DataFrame, columns: list[str]) -> Dataset:
    """An entity or a time that the model reads cannot have its role as well."""
    roles = {"label": study.target, "index_name": study.entity, "datetime_name": study.time}
    roles = {role: name for role, name in roles.items() if name in table and name not in columns}
    worded = table[columns].select_dtypes(["object", "string", "category", "bool"])
    return Dataset(
        table[[*columns, *roles.values()]],
        features=columns,
        cat_features=list(worded),
        label_type=study.task,
        **roles,
    )


def _model(study: Study, columns: list[str]) -> dict[str, Any]:
    """The keywords that hand over a fitted model, or else its output."""
    if study.recorded is not None:
        sides = {"train": study.train, "test": study.test}
        kind = "pred" if study.task == "regression" else "proba"
        given = {
            f"y_{kind}_{side}": study.recorded.loc[table.index].to_numpy()
            for side, table in sides.items()
            if table is not None
        }
        classes = list(range(study.recorded.shape[1]))
        return given if kind == "pred" else {**given, "model_classes": classes}
    if study.model is None:
        return {}
    return {"model": study.estimator(columns).fit(study.train[columns], study.train[study.target])}


def _alarms(run: Any, columns: list[str]) -> Iterator[Alarm]:
    for result in run.get_not_passed_checks():
        for condition in result.conditions_results:
            if condition.category in _ALARMING:
                named = [name for name in columns if repr(name) in condition.details]
                yield Alarm(type(result.check).__name__, named)
