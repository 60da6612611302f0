"""Metrics, as functions of arrays."""

from auditkit.metrics import classification, discrimination, probabilities, regression
from auditkit.metrics.registry import Metric, get

__all__ = ["Metric", "classification", "discrimination", "get", "probabilities", "regression"]
