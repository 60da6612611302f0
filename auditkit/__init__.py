"""Find the flaws in a model evaluation, and price each one."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from auditkit import metrics
    from auditkit.data.reading import read_table
    from auditkit.errors import InputError
    from auditkit.stats.comparing import compare
    from auditkit.stats.estimating import estimate
    from auditkit.stats.results import Estimate

# Names load on first use, so that `auditkit --help` imports no numeric library.
_HOMES = {
    "Estimate": "stats.results",
    "InputError": "errors",
    "compare": "stats.comparing",
    "estimate": "stats.estimating",
    "read_table": "data.reading",
}
__all__ = ["Estimate", "InputError", "compare", "estimate", "metrics", "read_table"]


def __getattr__(name: str) -> object:
    if name in _HOMES:
        return getattr(import_module(f"auditkit.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"auditkit.{name}")
    raise AttributeError(f"module 'auditkit' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
