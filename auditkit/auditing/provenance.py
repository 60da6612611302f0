"""What went into a report, so that it can be traced and made again."""

import hashlib
import os
import platform
from collections.abc import Mapping
from dataclasses import fields
from datetime import UTC, datetime
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd

from auditkit.auditing.settings import Settings
from auditkit.evaluation.evaluation import Evaluation
from auditkit.report.coding import encode

_LIBRARIES = ("numpy", "pandas", "scipy", "scikit-learn")


def provenance(
    evaluation: Evaluation, settings: Settings, sources: Mapping[str, Any], started: datetime
) -> dict[str, Any]:
    """Versions, times, the settings that differ from the defaults, and a hash of each input."""
    defaults = Settings()
    changed = {
        spec.name: value
        for spec in fields(settings)
        if (value := getattr(settings, spec.name)) != getattr(defaults, spec.name)
    }
    inputs = {name: _file(source) for name, source in sources.items() if _is_path(source)}
    inputs["table"] = {"rows": len(evaluation.table), "sha256": table_hash(evaluation.table)}
    return {
        "auditkit": version("auditkit-ml"),
        "python": platform.python_version(),
        "libraries": {name: version(name) for name in _LIBRARIES},
        "started": started.isoformat(timespec="seconds"),
        "seconds": round((datetime.now(UTC) - started).total_seconds(), 1),
        "inputs": inputs,
        "settings": encode({**changed, "metric": evaluation.metric.name, "seed": settings.seed}),
    }


def table_hash(table: pd.DataFrame) -> str:
    digest = hashlib.sha256()
    for name, column in table.items():
        cells = column.astype(str) if column.dtype.kind == "O" else column
        digest.update(str(name).encode(errors="backslashreplace"))
        digest.update(pd.util.hash_pandas_object(cells, index=False).to_numpy().tobytes())
    return digest.hexdigest()


def _is_path(source: Any) -> bool:
    return isinstance(source, str | os.PathLike) and Path(source).is_file()


def _file(path: str | os.PathLike[str]) -> dict[str, str]:
    with Path(path).open("rb") as file:
        return {"path": str(path), "sha256": hashlib.file_digest(file, "sha256").hexdigest()}
