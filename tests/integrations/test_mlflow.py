import pandas as pd
import pytest

import auditkit as ak


def test_logs_figures_verdict_and_files_to_a_local_store(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path / 'store.db'}")
    monkeypatch.chdir(tmp_path)
    mlflow = pytest.importorskip("mlflow", reason="needs the extra 'mlflow'")
    table = pd.DataFrame({"y": [0, 1] * 50, "p": [0.2, 0.7, 0.4, 0.3] * 25})
    report = ak.audit(table, target="y", scores="p", metric="roc_auc", checks=["no-skill"])
    with pytest.raises(ak.InputError, match="No MLflow run"):
        ak.log_to_mlflow(report)
    with mlflow.start_run() as run:
        ak.log_to_mlflow(report)
    client = mlflow.MlflowClient()
    logged = client.get_run(run.info.run_id).data
    assert logged.metrics["auditkit.reported"] == 0.75
    assert logged.tags["auditkit.verdict"] == report.verdict
    stored = client.download_artifacts(run.info.run_id, "auditkit/report.json", str(tmp_path))
    assert ak.load_report(stored).to_dict() == report.to_dict()
