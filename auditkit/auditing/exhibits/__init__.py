"""The tables and curves that describe the data and the model as it was handed in."""

from collections.abc import Callable
from typing import Any

import pandas as pd

from auditkit.analysis.reliance import reliance_table
from auditkit.analysis.slices import subgroup_table
from auditkit.auditing.exhibits import curves, study
from auditkit.errors import CannotScore, InputError, UndefinedMetric
from auditkit.evaluation.evaluation import Evaluation
from auditkit.report.coding import encode
from auditkit.stats.notation import sentence

Maker = Callable[[Evaluation], pd.DataFrame | dict[str, Any]]

# A report does not grow with the data. This is room for 500 subgroups by 7 metrics.
_MOST_ROWS = 3500


_OF_EVERY_TASK: dict[str, Maker] = {
    "design": study.design,
    "sides": study.sides,
    "missing": study.missing,
    "subgroups": subgroup_table,
    "reliance": reliance_table,
}
_OF_TASK: dict[str, dict[str, Maker]] = {
    "binary": {
        "roc": curves.roc,
        "precision_recall": curves.precision_recall,
        "scores": curves.scores,
        "reliability": curves.reliability,
        "thresholds": curves.thresholds,
        "confusion": curves.confusion,
    },
    "multiclass": {
        "classes": curves.classes,
        "reliability": curves.reliability,
        "confusion": curves.confusion,
    },
    "regression": {"residuals": curves.residuals, "errors": curves.errors},
}


def exhibits(evaluation: Evaluation, *, with_reliance: bool = True) -> dict[str, Any]:
    """Each exhibit of the task by name: a table as `rows` and their `total`, or `unavailable`."""
    makers = _OF_EVERY_TASK | _OF_TASK.get(evaluation.labels.task, {})
    if not with_reliance:
        makers["reliance"] = lambda _: {"unavailable": "The checks of shortcuts were left out."}
    return {name: exhibit_of(make, evaluation) for name, make in makers.items()}


def exhibit_of(make: Maker, evaluation: Evaluation) -> Any:
    try:
        return encode(_plain(make(evaluation)))
    except (CannotScore, InputError, UndefinedMetric) as obstacle:
        return {"unavailable": sentence(str(obstacle))}
    except Exception as error:  # noqa: BLE001  A table that fails must not lose the audit.
        return {"unavailable": sentence(f"Making it failed with {type(error).__name__}: {error}")}


def _plain(made: pd.DataFrame | dict[str, Any]) -> dict[str, Any]:
    if isinstance(made, dict):
        return made
    rows = made.head(_MOST_ROWS).astype(object)
    records = rows.where(rows.notna(), None).to_dict("records")
    return {**made.attrs, "rows": records, "total": len(made)}
