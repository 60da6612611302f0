"""The data and the design of the evaluation."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

from auditkit.report.blocks import Block, Bullets, Facts, Figure, Section, Table
from auditkit.report.exhibits import Row, exhibit, rows_of
from auditkit.report.outline.evidence import cell
from auditkit.report.words import first_of
from auditkit.stats.notation import capital, metric_name, number, percent

if TYPE_CHECKING:
    from auditkit.report.report import Report

STATEMENTS = {
    "intended_use": "Intended use",
    "data_origin": "Origin of the data",
    "metric_rationale": "Why this metric",
    "who_is_harmed": "Who is harmed if it fails",
}
_SIDES = {
    "side": "Side",
    "n": "Rows",
    "entities": "Entities",
    "events": "Positive rows",
    "target_mean": "Mean target",
    "incomplete": "Rows with a missing input",
}
_MOST_MISSING = 15


def study(report: "Report") -> Iterator[Block]:
    if design := exhibit(report, "design"):
        yield _design(report, design)
    if sides := rows_of(report, "sides"):
        keys = [key for key in _SIDES if key in sides[0]]
        cells = [[_side_cell(side, key) for key in keys] for side in sides]
        yield Table("The rows", [_SIDES[key] for key in keys], cells)
    if gaps := rows_of(report, "missing")[:_MOST_MISSING]:
        parts = [key for key in gaps[0] if key != "column"]
        cells = [[row["column"], *(Figure(percent(row[key])) for key in parts)] for row in gaps]
        total = exhibit(report, "missing")["total"]
        cut = f" (the {len(gaps)} inputs with most, of {total:,})" if total > len(gaps) else ""
        yield Table(f"Missing values{cut}", ["Input", *map(capital, parts)], cells)
    settings = report.provenance.get("settings", {})
    if stated := [(name, settings[key]) for key, name in STATEMENTS.items() if settings.get(key)]:
        yield Section("Stated in the configuration, and not verified", [Facts(stated)])
    if report.notes:
        yield Section("Notes and assumptions", [Bullets(report.notes)])


def _design(report: "Report", design: Row) -> Facts:
    headline, classes = report.headline, design["classes"]
    task = capital(design["task"])
    if design["task"] == "binary":
        task += f": {classes[1]!r} is positive, and {classes[0]!r} negative"
    elif classes:
        task += f": {first_of(classes, design['n_classes'])}"
    why = f", chosen by the audit. {headline.why}" if headline.why else ""
    inputs = first_of(design["inputs"], design["n_inputs"])
    if inputs and design.get("inputs_are_unknown"):
        inputs += ". The audit did not see the model, which may not use these."
    facts = {
        "Target": design["target"],
        "Task": task,
        "Model": capital(design["model"])
        if design["model"].startswith("the ")
        else design["model"],
        "Taken as inputs": inputs,
        "Split": design["split"],
        "Decision": design["decision"],
        "Headline metric": capital(metric_name(headline.metric)) + why,
    }
    return Facts([(name, text) for name, text in facts.items() if text])


def _side_cell(side: Row, key: str) -> str:
    if key in ("events", "incomplete") and side["n"]:
        return Figure(f"{number(side[key])} ({percent(side[key] / side['n'])})")
    return capital(side[key]) if key == "side" else cell(side[key])
