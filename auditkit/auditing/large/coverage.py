"""Give each part of a report all the rows that it can cover, and have the others say so."""

from collections.abc import Iterable
from dataclasses import replace
from functools import wraps
from typing import Any

import pandas as pd

from auditkit.analysis.slices import subgroup_table
from auditkit.auditing.exhibits import curves, exhibit_of
from auditkit.auditing.large.survey import Survey
from auditkit.auditing.selection import Selection
from auditkit.auditing.verdict import verdict_of
from auditkit.checks.check import Check
from auditkit.checks.signal import Signal
from auditkit.checks.wording import share
from auditkit.data.sample import Array
from auditkit.evaluation.evaluation import Evaluation
from auditkit.report.parts import CheckResult, Correction, Finding, Step
from auditkit.report.report import Report
from auditkit.stats.merged.cells import stand_ins

# These look for a tie between particular rows, which sampling cuts.
_NEED_PAIRS = ("near-duplicates", "resampled-before-split", "target-encoding-leak")
_FEW_COPIES = 0.01


def on_all_rows(selection: Selection, survey: Survey) -> Selection:
    """The selection, with each check that can do so looking at all rows."""

    def redirected(check: Check, evaluation: Evaluation) -> Check:
        @wraps(check.search)
        def search(_: Evaluation, **options: Any) -> Iterable[Signal]:
            return check.search(evaluation, **options)

        return replace(check, search=search)

    whole = survey.on_all_rows
    checks = (redirected(c, whole[c.name]) if c.name in whole else c for c in selection.checks)
    return replace(selection, checks=tuple(checks))


def with_coverage(report: Report, survey: Survey) -> Report:
    """The report, saying of each result which rows it rests on."""
    positions = survey.sides.positions()
    findings = tuple(_finding(finding, survey, positions) for finding in report.findings)
    checks = tuple(_result(result, survey) for result in report.checks)
    headline, correction = report.headline, report.headline.correction
    if survey.merged and correction.steps:
        first = Step(None, "on the sample", "rescoring", survey.sample.score())
        headline = replace(
            headline, correction=replace(correction, steps=(first, *correction.steps))
        )
    return replace(
        report,
        verdict=verdict_of(findings, checks),
        headline=headline,
        findings=findings,
        checks=checks,
        exhibits=_exhibits(report.exhibits, survey, _summary(survey, correction)),
    )


def _sample(survey: Survey) -> str:
    """As in "a sample of 100,000 of 9,000,000 test rows and all 5,000 train rows"."""
    drawn = survey.sides.drawn
    is_one_table = not ("train" in drawn and drawn["train"].total)
    sizes = [
        (f"all {rows.total:,}" if rows.is_whole else f"{len(rows.rows):,} of {rows.total:,}")
        + (" rows" if is_one_table and side == "test" else f" {side} rows")
        for side, rows in drawn.items()
        if rows.total and side != "validation"
    ]
    return f"a sample of {' and '.join(sizes)}"


def _scope(check: str, survey: Survey) -> str:
    census, sample = survey.sample.census, _sample(survey)
    if census and check == "duplicate-rows" and census.repeated:
        repeated = share(census.repeated.rows, census.repeated.total)
        return f"That is in {sample}. In all, {repeated} rows have an exact copy."
    if census and {"duplicate-rows": census.copies, "entity-overlap": census.entities}.get(check):
        return f"All rows were counted; any test or price is on {sample}."
    return f"That is in {sample}."


def _blind_spot(check: str, survey: Survey) -> str | None:
    """Why the sample could hide from this check, or understate, what all the rows hold."""
    census, drawn = survey.sample.census, survey.sides.drawn
    if census is None or all(drawn[side].is_whole for side in drawn if side != "fresh"):
        return None
    is_thinned = census.thinning > 1
    if check in _NEED_PAIRS and (is_thinned or check == "target-encoding-leak"):
        return "Sampling cuts most ties between rows, so it can hide this flaw."
    has_copies = census.repeated is not None and census.repeated.share >= _FEW_COPIES
    if check == "duplicate-rows" and has_copies and not census.has_whole_copies:
        return "The sample parts most copies, so it understates them and their price."
    if check == "entity-overlap" and not census.has_whole_entities:
        return (
            "The sample holds only some rows of each entity, so a refit may understate the price."
        )
    return None


def _result(result: CheckResult, survey: Survey) -> CheckResult:
    if result.status in ("skipped", "errored", "flagged") or result.name in survey.on_all_rows:
        return result
    doubt = _blind_spot(result.name, survey)
    reason = " ".join(filter(None, [result.reason, _scope(result.name, survey), doubt]))
    return replace(result, status="inconclusive" if doubt else result.status, reason=reason)


def _finding(finding: Finding, survey: Survey, positions: Array) -> Finding:
    if finding.check in survey.on_all_rows:
        return finding
    evidence = {
        name: positions[value].tolist()
        if name in ("test_rows", "train_rows") and isinstance(value, list)
        else value
        for name, value in finding.evidence.items()
    }
    said = [finding.title, _scope(finding.check, survey)]
    if finding.check not in _NEED_PAIRS:
        said += filter(None, [_blind_spot(finding.check, survey)])
    return replace(finding, title=" ".join(said), evidence=evidence)


def _summary(survey: Survey, correction: Correction) -> str:
    drawn, whole = survey.sides.drawn, survey.merged.get(())
    total, sample = drawn["test"].total, f"{_sample(survey)}, drawn with seed {survey.sample.seed}"
    rest = f"Prices, any corrected score and the checks that say so use {sample}."
    if whole is not None and stand_ins([whole.cells], whole.metric):
        said = f"The metric needs single rows, so the reported score is of the sample. {rest}"
    elif survey.on_all_rows:
        said = f"The reported score covers all {total:,} test rows. {rest}"
    else:
        return f"The rows are too many to hold, so every score is of {sample}."
    is_thinned = "train" in drawn and not drawn["train"].is_whole
    if is_thinned and any(step.method in ("refit", "reference-model") for step in correction.steps):
        said += " A refit on so few rows may score lower than one on all would."
    return said


def _exhibits(exhibits: dict[str, Any], survey: Survey, said: str) -> dict[str, Any]:
    drawn, whole = survey.sides.drawn, survey.merged.get(())
    sizes = {side: {"held": len(rows.rows), "total": rows.total} for side, rows in drawn.items()}
    design = exhibits["design"] | {"sample": {"summary": said, "rows": sizes}}
    covered = "metrics, subgroups and the confusion matrix" if whole else "metrics"
    design["split"] += (
        f" Apart from {covered}, the tables and curves describe {_sample(survey)}."
        if survey.on_all_rows
        else f" The tables and curves describe {_sample(survey)}."
    )
    if whole is None:
        return exhibits | {"design": design}
    own = {"design": design}
    if "confusion" in exhibits:
        own["confusion"] = exhibit_of(curves.confusion, whole)
    if columns := whole.roles.subgroups:
        tables = (subgroup_table(survey.merged[column,], [column]) for column in columns)
        own["subgroups"] = exhibit_of(lambda _: pd.concat(tables), whole)
    return exhibits | own
