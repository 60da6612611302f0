"""One interface to estimators, boosters, functions and model files."""

from auditkit.data.models.adapting import adapt
from auditkit.data.models.loading import load_model
from auditkit.data.models.model import Model
from auditkit.data.models.outputs import Output

__all__ = ["Model", "Output", "adapt", "load_model"]
