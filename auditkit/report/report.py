"""The Report: plain, versioned data, and the only input of every renderer."""

import json
import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from auditkit.errors import InputError
from auditkit.report.coding import decode, encode
from auditkit.report.parts import CheckResult, Finding, Headline, Verdict
from auditkit.stats.results import Estimate

SCHEMA = 1


@dataclass(frozen=True, kw_only=True)
class Report:
    """What an audit found.

    Attributes
    ----------
    verdict
        "fail", "warn", "inconclusive" or "pass".
    headline
        The reported score, the corrected one, and the steps between them.
    findings
        Flaws and remarks, the gravest first.
    checks
        How every check ended, including those that were skipped.
    metrics
        Other metrics of the model as it was handed in, by name.
    notes
        What the audit assumed.
    exhibits
        The tables and curves that describe the data and the model, by name.
    provenance
        Versions, input hashes, settings and times.
    """

    schema: int = SCHEMA
    verdict: Verdict
    headline: Headline
    findings: tuple[Finding, ...]
    checks: tuple[CheckResult, ...]
    metrics: dict[str, Estimate] = field(default_factory=dict)
    notes: tuple[str, ...] = ()
    exhibits: dict[str, Any] = field(default_factory=dict, repr=False)
    provenance: dict[str, Any] = field(default_factory=dict, repr=False)

    def to_dict(self) -> dict[str, Any]:
        """The report as strict JSON values."""
        encoded: dict[str, Any] = encode(self)
        return encoded

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the report in the format that the suffix names."""
        Path(path).write_text(json.dumps(self.to_dict(), indent=1), encoding="utf-8")


def load_report(path: str | os.PathLike[str]) -> Report:
    """Open a report that was saved as JSON."""
    try:
        stored = json.loads(Path(path).read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"{path} cannot be read as a report: {error}. Pass its JSON.") from error
    schema = stored.get("schema") if isinstance(stored, dict) else None
    if schema is None:
        raise InputError(f"{path} is not an auditkit report. Pass one saved as .json.")
    if schema != SCHEMA:
        raise InputError(
            f"{path} has schema {schema!r}, and this release reads {SCHEMA}. Upgrade auditkit."
        )
    report: Report = decode(Report, stored)
    return report
