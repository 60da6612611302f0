"""A whole audit."""

import json
from functools import partial
from subprocess import PIPE
from unittest import mock

from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.metrics import roc_auc_score

import auditkit as ak
from benchmarks.environments import DEEPCHECKS
from benchmarks.speed.results import Result, require
from benchmarks.speed.tables import boosting, clean_table, held_out
from benchmarks.speed.timing import timed

PEERS = ()
# The two environments have different releases of scikit-learn, so each fits a model of its own.
_SAME_AUC = 0.005


def run(small):
    rows, columns, repeats = (500, 10, 1) if small else (100_000, 30, 2)
    train, test = held_out(clean_table(rows, columns))
    fitting, model = timed(partial(boosting, train), repeats)
    audit = partial(ak.audit, test, train=train, target="y", model=model)
    kind = HistGradientBoostingClassifier
    with mock.patch.object(kind, "fit", autospec=True, side_effect=kind.fit) as fit:
        seconds, report = timed(audit, repeats)
    settings = model.get_params()
    refits = sum(call.args[0].get_params() == settings for call in fit.call_args_list) / repeats
    auc = roc_auc_score(test["y"], model.predict_proba(test.drop(columns="y"))[:, 1])
    require(abs(report.metrics["roc_auc"].value - auc) < 1e-9, "the AUC is not scikit-learn's")
    require(small or report.verdict == "pass", f"a clean table got {report.verdict}")
    ours = partial(Result, work=f"{rows:,} rows, {columns} columns, fitted boosting model")
    checked = "the AUC is scikit-learn's, and the clean table passes"
    yield ours(ours=seconds, against="one fit", theirs=fitting, at_most=15, checked=checked)
    yield Result(
        work="refits of the model in that audit",
        ours=refits,
        against="one fit",
        theirs=1,
        unit="fits",
        at_most=15,
        checked="calls of `fit` are counted",
    )
    if not small:  # Its environment takes minutes to install.
        theirs = _deepchecks(rows, columns)
        require(abs(theirs["auc"] - auc) < _SAME_AUC, "the two models score differently")
        yield ours(
            ours=seconds,
            against=f"{DEEPCHECKS.title}, full suite, of which {theirs['ran']} checks apply",
            theirs=theirs["seconds"],
            at_least=1,
            checked=f"the models' AUCs are within {_SAME_AUC}",
        )


def _deepchecks(rows, columns):
    module = "benchmarks.speed.deepchecks_suite"
    process = DEEPCHECKS.start("-m", module, str(rows), str(columns), stdout=PIPE)
    printed = process.communicate()[0]
    if process.returncode:
        raise RuntimeError(f"deepchecks' suite ended with status {process.returncode}")
    return json.loads(printed.splitlines()[-1])
