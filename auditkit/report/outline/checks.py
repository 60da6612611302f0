"""How every check ended: first those that settled nothing, and then those that concluded."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from auditkit.report.blocks import Badge, Block, Bullets, Code, Paragraph, Section, Table
from auditkit.report.outline.findings import cited, numbered
from auditkit.report.parts import CheckResult, Status
from auditkit.stats.notation import capital, joined, shortened

if TYPE_CHECKING:
    from auditkit.report.report import Report

_MOST_UNSETTLED = 12
_EXHIBITS = {
    "roc": "ROC curve",
    "precision_recall": "precision and recall",
    "scores": "scores by class",
    "confusion": "confusion matrix",
    "errors": "spread of errors",
    "reliance": "reliance on inputs",
    "sides": "row counts",
    "missing": "missing values",
}


def gaps(report: "Report") -> Iterator[Block]:
    rows = _rows(report, ("errored", "inconclusive", "skipped"))
    yield Paragraph(
        "An audit sees only the rows, columns and model that it is given. It cannot tell whether "
        "the labels are right, or whether these rows resemble those met in use."
        + (" The checks below did not rule a flaw out." if rows else "")
    )
    if rows:
        yield Table("", ("Check", "Status", "What it asks, and why it is open"), rows)
    if unsettled := [line for check in report.checks for line in _unsettled(check)]:
        yield Section("Other tests that settled nothing", [Bullets(unsettled)])
    absent: dict[str, list[str]] = {}
    for name, made in report.exhibits.items():
        if "unavailable" in made:
            absent.setdefault(made["unavailable"], []).append(_EXHIBITS.get(name, name))
    if absent:
        lines = [f"{capital(joined(names))}: {shortened(why)}" for why, names in absent.items()]
        yield Section("Tables and charts that could not be made", [Bullets(lines)])


def concluded(report: "Report") -> Iterator[Block]:
    if rows := _rows(report, ("flagged", "passed")):
        yield Table("", ("Check", "Status", "What it asks, and what it found"), rows)


def _rows(report: "Report", statuses: tuple[Status, ...]) -> list[tuple[str, ...]]:
    return [
        (Code(check.name), Badge(status), _account(check, report))
        for status in statuses
        for check in report.checks
        if check.status == status
    ]


def _account(check: CheckResult, report: "Report") -> str:
    numbers = [number for number, finding in numbered(report) if finding.check == check.name]
    see = f"See {cited(numbers)}." if numbers else None
    need = "It had to conclude." if check.is_unmet else None
    return " ".join(filter(None, [check.asks, shortened(check.reason or "", 900), need, see]))


def _unsettled(check: CheckResult) -> Iterator[str]:
    """What a check left open and its own line does not mention, such as small groups."""
    titles = [
        tried.title
        for tried in check.hypotheses
        if tried.outcome == "inconclusive" and tried.title not in (check.reason or "")
    ]
    yield from (f"{check.name}: {title}" for title in titles[:_MOST_UNSETTLED])
    if len(titles) > _MOST_UNSETTLED:
        yield f"{check.name}: the JSON report lists {len(titles) - _MOST_UNSETTLED} more."
