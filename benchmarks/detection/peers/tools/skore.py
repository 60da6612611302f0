"""skore's checks, slow ones included. An alarm is an issue, or the tip about a golden feature."""

import re

import pandas as pd
from skore import CrossValidationReport, EstimatorReport

from benchmarks.detection.peers.exchange import Alarm, Answer, Study

_GOLDEN_FEATURE = "SKD011"


def examine(study: Study) -> Answer:
    if study.model is None:
        return Answer([])
    # It finds the time among the inputs, by its type.
    columns = list(dict.fromkeys(filter(None, [*study.features, study.time])))
    model, train, test, target = study.estimator(columns), study.train, study.test, study.target
    if study.folds > 1:
        table = pd.concat([train, test])
        report = CrossValidationReport(model, table[columns], table[target], splitter=study.folds)
    else:
        report = EstimatorReport(
            model,
            X_train=train[columns],
            y_train=train[target],
            X_test=test[columns],
            y_test=test[target],
        )
    return Answer(
        [
            Alarm(row.code, [name for name in columns if _mentions(row.explanation, name)])
            for row in report.checks.summarize().frame().itertuples()
            if row.section == "issue" or (row.section, row.code) == ("tip", _GOLDEN_FEATURE)
        ]
    )


def _mentions(text: str, column: str) -> bool:
    """It speaks of preprocessed features: 'age', 'scaler__age' or 'onehot__job_clerk'."""
    return re.search(f"('|__){re.escape(column)}['_]", text) is not None
