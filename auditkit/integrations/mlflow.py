"""Log a report to MLflow."""

import math
import re
from pathlib import Path
from tempfile import TemporaryDirectory

from auditkit.errors import InputError
from auditkit.extras import require
from auditkit.report.report import Report


def log_to_mlflow(report: Report, *, run_id: str | None = None) -> None:
    """Log a report's figures, verdict and files to an MLflow run. Needs the extra `mlflow`.

    Metrics and tags are named `auditkit.…`, and the JSON and HTML go to the folder `auditkit`.

    Parameters
    ----------
    run_id
        By default, the active run.

    Examples
    --------
    >>> with mlflow.start_run():  # doctest: +SKIP
    ...     log_to_mlflow(report)
    """
    mlflow = require("mlflow")
    if run_id is None:
        if (active := mlflow.active_run()) is None:
            raise InputError("No MLflow run is active. Use mlflow.start_run(), or pass run_id=.")
        run_id = active.info.run_id
    client = mlflow.MlflowClient()
    for name, value in _figures(report).items():
        if math.isfinite(value):
            client.log_metric(run_id, "auditkit." + re.sub(r"[^\w.-]+", "_", name), value)
    client.set_tag(run_id, "auditkit.verdict", report.verdict)
    client.set_tag(run_id, "auditkit.metric", report.headline.metric)
    with TemporaryDirectory() as folder:
        for name in ("report.json", "report.html"):
            report.save(Path(folder, name))
        client.log_artifacts(run_id, folder, "auditkit")


def _figures(report: Report) -> dict[str, float]:
    headline = report.headline
    estimates = {"reported": headline.reported, "corrected": headline.corrected, **report.metrics}
    figures: dict[str, float] = {"findings": sum(finding.counts for finding in report.findings)}
    for name, estimate in estimates.items():
        if estimate is not None:
            figures |= {name: estimate.value, f"{name}.low": estimate.low}
            figures |= {f"{name}.high": estimate.high}
    return figures
