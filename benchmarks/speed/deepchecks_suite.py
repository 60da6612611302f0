"""Time deepchecks' full suite, inside its environment. The last line printed is JSON."""

import json
import logging
import sys

from deepchecks import set_verbosity
from deepchecks.core import CheckResult
from deepchecks.tabular import Dataset, suites
from sklearn.metrics import roc_auc_score

from benchmarks.speed.tables import boosting, clean_table, held_out
from benchmarks.speed.timing import timed


def race(rows, columns):
    train, test = held_out(clean_table(rows, columns))
    model = boosting(train)

    def suite():
        sides = (Dataset(side, label="y", cat_features=[]) for side in (train, test))
        return suites.full_suite().run(*sides, model=model, with_display=False)

    seconds, run = timed(suite)
    return {
        "seconds": seconds,
        "ran": sum(isinstance(result, CheckResult) for result in run.results),
        "auc": roc_auc_score(test["y"], model.predict_proba(test.drop(columns="y"))[:, 1]),
    }


if __name__ == "__main__":
    set_verbosity(logging.ERROR)  # No progress bars.
    rows, columns = map(int, sys.argv[1:])
    print(f"\n{json.dumps(race(rows, columns))}")
