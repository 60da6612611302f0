"""Import the libraries that only an extra installs."""

import os
from importlib import import_module
from typing import Any

from auditkit.errors import InputError

# Every other optional library is in "models".
_EXTRAS = {"distributed": "dask", "mlflow": "mlflow", "openpyxl": "excel", "reportlab": "pdf"}
# Both libraries report usage to their makers unless this is set before they are imported.
_TELEMETRY_OFF = {
    "mlflow": {"MLFLOW_DISABLE_TELEMETRY": "true"},
    "onnxruntime": {"ORT_DISABLE_TELEMETRY": "1"},
}


def require(module: str, needed_by: str = "This") -> Any:
    """Import an optional module with its telemetry off, or say how to install it."""
    library = module.partition(".")[0]
    os.environ.update(_TELEMETRY_OFF.get(library, {}))
    try:
        return import_module(module)
    except ImportError as error:
        extra = _EXTRAS.get(library, "models")
        raise InputError(
            f"{needed_by} needs {library}, which could not be imported ({error}). Install the "
            f"{extra!r} extra: in a clone of auditkit, run pip install '.[{extra}]'."
        ) from error
