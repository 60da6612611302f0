"""Functions that are handed every finished Report. The pytest plugin collects them this way."""

from collections.abc import Callable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from auditkit.report.report import Report

LISTENERS: list[Callable[["Report"], None]] = []


def publish(report: "Report") -> "Report":
    for listener in LISTENERS:
        listener(report)
    return report
