"""targetleak's analysis of the table and diagnosis of the scores. Only `info` is no alarm."""

from typing import Any

import pandas as pd
from sklearn.metrics import r2_score, roc_auc_score
from targetleak import analyse, diagnose

from benchmarks.detection.peers.exchange import Alarm, Answer, Study, output_of

_SIDE = "side of the split"


def examine(study: Study) -> Answer:
    names = [*study.features, study.target, study.entity, study.time]
    columns = list(dict.fromkeys(filter(None, names)))
    if study.test is None:
        findings = analyse(study.train[columns], study.target, group=study.entity)
    else:
        sides = {"train": study.train[columns], "test": study.test[columns]}
        table = pd.concat(sides, names=[_SIDE]).reset_index(_SIDE).reset_index(drop=True)
        findings = [*analyse(table, study.target, _SIDE, study.entity), *_diagnosis(study)]
    return Answer(
        [
            Alarm(finding.kind, [finding.column] if finding.column else [])
            for finding in findings
            if finding.severity != "info"
        ]
    )


def _diagnosis(study: Study) -> list[Any]:
    sides = (study.train, study.test)
    if study.recorded is not None:
        outputs = [study.recorded.loc[side.index].to_numpy() for side in sides]
    elif study.model is not None:
        model = study.estimator(study.features)
        model.fit(study.train[study.features], study.train[study.target])
        outputs = [output_of(model, side[study.features]) for side in sides]
    else:
        return []
    pairs = [(side[study.target], output) for side, output in zip(sides, outputs, strict=True)]
    if study.task == "regression":
        # It refuses a score below -1.
        return diagnose(*(max(r2_score(*pair), -1) for pair in pairs), baseline=0, metric="R2")
    if study.task == "binary":
        pairs = [(y, output[:, 1]) for y, output in pairs]
    return diagnose(*(roc_auc_score(*pair, multi_class="ovr") for pair in pairs))
