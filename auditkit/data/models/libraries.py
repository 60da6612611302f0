"""Recognise and import the optional libraries that models come from."""

import os
from importlib import import_module
from typing import Any

from auditkit.errors import InputError

# Both libraries report usage to their makers unless this is set before they are imported.
_TELEMETRY_SWITCHES = {"mlflow": "MLFLOW_DISABLE_TELEMETRY", "onnxruntime": "ORT_DISABLE_TELEMETRY"}


def comes_from(value: object, *libraries: str) -> bool:
    """Whether a value's class, or a base of it, belongs to one of these. Imports nothing."""
    return any(base.__module__.partition(".")[0] in libraries for base in type(value).__mro__)


def require(module: str) -> Any:
    """Import an optional module with its telemetry off, or say how to install it."""
    library = module.partition(".")[0]
    if library in _TELEMETRY_SWITCHES:
        os.environ[_TELEMETRY_SWITCHES[library]] = "true" if library == "mlflow" else "1"
    try:
        return import_module(module)
    except ImportError as error:
        extra = "mlflow" if library == "mlflow" else "models"
        raise InputError(
            f"This needs {library}, which could not be imported ({error}). Install the "
            f"{extra} extra: in a clone of auditkit, run pip install '.[{extra}]'."
        ) from error


def cause(error: Exception) -> str:
    """A library's exception in a line, without the native stack that XGBoost appends."""
    message = str(error).partition("Stack trace:")[0].strip().rstrip(".")
    return f"{type(error).__name__}: {message}"
