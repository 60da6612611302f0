"""Have each part of a report say which rows it rests on."""

from dataclasses import replace
from typing import Any

import pandas as pd

from auditkit.analysis.slices import subgroup_table
from auditkit.auditing.exhibits import curves, exhibit_of
from auditkit.auditing.large.survey import Survey
from auditkit.auditing.verdict import verdict_of
from auditkit.checks.wording import share
from auditkit.data.sample import Array
from auditkit.errors import listing
from auditkit.evaluation.census import Census
from auditkit.evaluation.evaluation import Evaluation
from auditkit.report.parts import CheckResult, Correction, Finding, Step
from auditkit.report.report import Report
from auditkit.stats.merged.cells import stand_ins
from auditkit.stats.notation import number

# These look for a tie between particular rows, which sampling cuts.
_NEED_PAIRS = ("near-duplicates", "resampled-before-split", "target-encoding-leak")
_FEW_COPIES = 0.01


def with_coverage(report: Report, survey: Survey, repaired: Evaluation) -> Report:
    """The report, saying of each result which rows it rests on."""
    positions, doubts = survey.sides.positions(), _blind_spots(survey, repaired)
    findings = tuple(_finding(f, survey, doubts.get(f.check), positions) for f in report.findings)
    checks = tuple(_result(result, survey, doubts.get(result.name)) for result in report.checks)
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


def _scope(check: str, survey: Survey, doubt: str | None) -> str:
    census, sample = survey.sample.census, _sample(survey)
    if census and check == "duplicate-rows" and census.repeated:
        repeated = share(census.repeated.rows, census.repeated.total)
        return f"That is in {sample}. In all, {repeated} rows have an exact copy."
    counts = {"duplicate-rows": census.copies, "entity-overlap": census.entities} if census else {}
    if (counted := counts.get(check)) and (counted.rows or not doubt):
        return f"All rows were counted; any test or price is on {sample}."
    return f"That is in {sample}."


def _blind_spots(survey: Survey, repaired: Evaluation) -> dict[str, str]:
    """Why the sample could hide from a check, or understate, what all the rows hold."""
    census, drawn = survey.sample.census, survey.sides.drawn
    if census is None or all(drawn[side].is_whole for side in drawn if side != "fresh"):
        return {}
    cut = _NEED_PAIRS if census.thinning > 1 else ("target-encoding-leak",)
    doubts = dict.fromkeys(cut, "Sampling cuts most ties between rows, so it can hide this flaw.")
    if census.thinning > 1 and (doubt := _uncounted_copies(census, repaired)):
        doubts["duplicate-rows"] = doubt
    if not census.has_whole_entities:
        doubts["entity-overlap"] = (
            "The sample holds only some rows of each entity, so a refit may understate the price."
        )
    return doubts


def _uncounted_copies(census: Census, repaired: Evaluation) -> str | None:
    if census.repeated and census.repeated.share >= _FEW_COPIES and not census.has_whole_copies:
        return "The sample parts most copies, so it understates them and their price."
    if dropped := [column for column in census.compared if column not in repaired.features]:
        return f"Most copies that differ in {listing(dropped)}, which a repair removes, go unseen."
    if repaired.roles.text:
        return "Most copies that differ in case or spacing go unseen."
    return None


def _result(result: CheckResult, survey: Survey, doubt: str | None) -> CheckResult:
    if result.status in ("skipped", "errored", "flagged") or result.name in survey.on_all_rows:
        return result
    reason = " ".join(filter(None, [result.reason, _scope(result.name, survey, doubt), doubt]))
    return replace(result, status="inconclusive" if doubt else result.status, reason=reason)


def _finding(finding: Finding, survey: Survey, doubt: str | None, positions: Array) -> Finding:
    if finding.check in survey.on_all_rows:
        return finding
    evidence = {
        name: positions[value].tolist()
        if name in ("test_rows", "train_rows") and isinstance(value, list)
        else value
        for name, value in finding.evidence.items()
    }
    said = [finding.title, _scope(finding.check, survey, doubt)]
    if doubt and finding.check not in _NEED_PAIRS:
        said.append(doubt)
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
    if whole is not None and correction.steps:
        said += f" Before any repair, the sample scores {number(survey.sample.score().value)}."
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
