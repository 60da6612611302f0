"""Load a model from a file, a folder or an import path."""

from importlib import import_module
from pathlib import Path
from typing import Any

import joblib

from auditkit.errors import InputError


def load_model(spec: str | Path, *, trust: bool = False) -> Any:
    """Load a pickle, a joblib file or `module:name`."""
    if not trust:
        raise InputError(f"Loading {spec} can run code. If you trust it, pass --trust-model.")
    if Path(spec).exists():
        return joblib.load(spec)
    module, _, name = str(spec).partition(":")
    return getattr(import_module(module), name)
