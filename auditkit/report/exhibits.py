"""Read a report's exhibits."""

import math
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

from auditkit.errors import InputError
from auditkit.stats.results import Estimate

if TYPE_CHECKING:
    from auditkit.report.report import Report

Row = Mapping[str, Any]


def exhibit(report: "Report", name: str) -> Row:
    """An exhibit, which is empty if the report lacks it or it could not be made."""
    found: Row = report.exhibits.get(name, {})
    return {} if "unavailable" in found or found.get("rows") == [] else found


def required(report: "Report", name: str) -> Row:
    """An exhibit, or an error that says why there is none."""
    if found := exhibit(report, name):
        return found
    why = report.exhibits.get(name, {}).get("unavailable", "The audit had nothing to make it from.")
    raise InputError(f"This report has no {name!r} exhibit. {why}")


def rows_of(report: "Report", name: str) -> list[Row]:
    return list(exhibit(report, name).get("rows", ()))


def real(value: float | None) -> float:
    """A stored number, in which null stands for undefined."""
    return math.nan if value is None else float(value)


def estimate_in(row: Row, key: str = "value") -> Estimate:
    """The estimate that a row holds under `key`, `low` and `high`."""
    return Estimate(real(row[key]), real(row["low"]), real(row["high"]), math.nan, "", 0)
