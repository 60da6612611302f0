"""`audit()`: from tables and a model to a Report."""

import math
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from typing import Any

from auditkit.auditing.correction import correct
from auditkit.auditing.exhibits import exhibits
from auditkit.auditing.pricing import whose
from auditkit.auditing.progress import progress_shown
from auditkit.auditing.provenance import provenance
from auditkit.auditing.scorecard import scorecard
from auditkit.auditing.selection import select
from auditkit.auditing.settings import settings_from
from auditkit.auditing.stages import Proceedings
from auditkit.auditing.verdict import verdict_of
from auditkit.checks.check import Check
from auditkit.data.read_options import ReadOptions
from auditkit.errors import InputError
from auditkit.evaluation.assembly import assemble
from auditkit.report.parts import Headline
from auditkit.report.report import Report

_SEVERITIES = ("fail", "warn", "info")


def audit(
    data: Any,
    *,
    train: Any = None,
    fresh: Any = None,
    predictions_file: Any = None,
    model: Any = None,
    fit: Callable[[Any, Any], Any] | None = None,
    cv: Any = None,
    extra_checks: Sequence[Check] = (),
    progress: bool | None = None,
    **settings: Any,
) -> Report:
    """Find the flaws in an evaluation, price each, and correct the score."""
    started = datetime.now(UTC)
    chosen = settings_from(settings)
    selection = select(chosen, extra_checks)
    with progress_shown(progress) as announce:
        announce("reading and predicting")
        evaluation, notes = assemble(
            data,
            chosen,
            train=train,
            fresh=fresh,
            model=model,
            fit=fit,
            cv=cv,
            metric=chosen.metric,
            seed=chosen.seed,
            n_jobs=chosen.n_jobs,
            predictions_file=predictions_file,
            reading=ReadOptions.among(vars(chosen)),
        )
        if math.isnan((reported := evaluation.score()).value):
            raise InputError(
                f"{evaluation.metric.name} has no value here. {reported.note} Pass another "
                "metric=, or what this one needs."
            )
        proceedings = Proceedings(evaluation, lambda finding: None)
        proceedings.run(selection.checks, selection.left_out, chosen.check_options or {}, announce)
        corrected, correction = correct(evaluation, proceedings.flaws)
        announce("describing the model")
        described = exhibits(evaluation)
    findings = sorted(proceedings.findings, key=lambda finding: _SEVERITIES.index(finding.severity))
    return Report(
        verdict=verdict_of(findings, proceedings.results, selection.required),
        headline=Headline(
            evaluation.metric.name,
            evaluation.score(),
            corrected.score() if corrected else None,
            correction,
            evaluation.metric.direction,
            whose(evaluation),
            evaluation.why_metric,
        ),
        findings=tuple(findings),
        checks=tuple(proceedings.results),
        metrics=scorecard(evaluation),
        notes=tuple(notes),
        exhibits=described,
        provenance=provenance(
            evaluation,
            chosen,
            {"data": data, "train": train, "fresh": fresh, "predictions_file": predictions_file},
            started,
        ),
    )
