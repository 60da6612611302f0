"""Run the checks in order, each on the evaluation as the earlier ones left it."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Any

from auditkit.auditing.budget import shares
from auditkit.auditing.doubts import CUT, Doubt, cut, doubt_in, is_stopped
from auditkit.auditing.findings import by_cause, finding_of, result_of
from auditkit.auditing.judge import Judge, Ruling, adjusted, follows_from
from auditkit.auditing.pricing import following, whose
from auditkit.auditing.selection import Selection
from auditkit.checks.check import STAGES, Check
from auditkit.checks.signal import Cause, Signal
from auditkit.errors import CannotScore, InputError, OutOfRefits
from auditkit.evaluation.evaluation import Evaluation, Repair
from auditkit.evaluation.sampling import noting_samples
from auditkit.report.parts import CheckResult, Finding, Status, Unrepaired, Waiver


@dataclass(frozen=True, eq=False)
class Flaw:
    """A finding that inflates the score, with its repair if it has one."""

    finding: Finding
    repair: Repair | None
    is_cut: bool = False

    def outranks(self, other: "Flaw") -> bool:
        """Whether this fails what the other only warns of: the same columns, and one repair."""
        is_same = self.repair == other.repair and self.finding.columns == other.finding.columns
        severities = (self.finding.severity, other.finding.severity)
        return self.repair is not None and is_same and severities == ("fail", "warn")


@dataclass(eq=False)
class Proceedings:
    """The state of an audit while its checks run.

    A leak that lifts the score to 1.0 hides every other flaw, and one cause can show as several
    symptoms. So `current` takes on the repair of each finding that counts. Where
    `reported` is a sample, the checks named in `on_all_rows` are shown that evaluation instead.
    """

    reported: Evaluation
    waiver_for: Callable[[str, Collection[str]], Waiver | None]
    on_all_rows: Mapping[str, Evaluation] = field(default_factory=dict)
    current: Evaluation = field(init=False)
    findings: list[Finding] = field(default_factory=list)
    results: list[CheckResult] = field(default_factory=list)
    flaws: list[Flaw] = field(default_factory=list)
    doubts: list[Doubt] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.current = self.reported

    def run(self, selection: Selection, announce: Callable[[str], None]) -> None:
        alphas = shares(selection.checks, self.reported)
        for check in sorted(selection.checks, key=lambda check: STAGES.index(check.stage)):
            lacking = check.lacking(self.reported)
            if reason := selection.left_out.get(check.name) or (lacking and f"It needs {lacking}."):
                result = _ended(check, "skipped", reason)
            else:
                announce(check.name)
                result = self._try(check, alphas[check.name], selection.options.get(check.name, {}))
            is_required = result.required or check.name in selection.required
            self.results.append(replace(result, required=is_required))

    def _try(self, check: Check, alpha: float, options: Mapping[str, Any]) -> CheckResult:
        try:
            return self._run(check, alpha, options)
        except InputError:
            raise
        except CannotScore as error:
            result = _ended(check, "inconclusive", f"It could not be run: {error}.")
        except Exception as error:  # noqa: BLE001  One crash must not lose the other checks.
            result = _ended(check, "errored", f"{type(error).__name__}: {error}")
        if check.stage != "model":
            left = Unrepaired(check.name, f"{check.name} did not finish.", result.reason or "")
            self.doubts.append(Doubt(left, result.status == "errored"))
        return result

    def _run(self, check: Check, alpha: float, options: Mapping[str, Any]) -> CheckResult:
        self._serve(check, None)
        seen, refusals = self._seen_by(check), self.reported.source.refusals
        with noting_samples() as samples:
            signals = adjusted(_search(check, seen, options))
        if sampled := "; ".join(samples.values()):
            signals = [replace(s, evidence={**s.evidence, "sampled": sampled}) for s in signals]
        is_cut = self.reported.source.refusals > refusals
        if is_cut and all(signal.basis == "note" for signal in signals):
            signals.append(Signal(CUT, "undecided"))
        rulings, repaired = self._rule(check, alpha, signals, seen, is_cut)
        self._record(check, rulings)
        if check.stage != "model":
            made = [repair for repair in repaired.repairs if repair not in self.current.repairs]
            self.current = repaired if seen is self.current else following(self.current, made)
        is_open = any(ruling.is_cut and not ruling.is_flagged for ruling in rulings)
        if (is_open or check.family == "requirements") and check.name not in self._causes():
            # To waive one finding does not settle another that is in doubt.
            rulings = [ruling for ruling in rulings if ruling.outcome == "inconclusive"] or rulings
        result = replace(
            result_of(check, rulings, alpha, seen), required=any(map(is_stopped, rulings))
        )
        if sampled and result.reason:
            return replace(result, reason=f"{result.reason} Sampled: {sampled}.")
        return result

    def _rule(
        self, check: Check, alpha: float, signals: list[Signal], current: Evaluation, is_cut: bool
    ) -> tuple[list[Ruling], Evaluation]:
        """A ruling on each signal, and the evaluation with the repairs of those that count.

        `is_cut` if refits were refused to the search. What it found all the same stands.
        """
        n_prices = sum(signal.basis == "price" for signal in signals)
        n_families = n_prices + any(signal.basis == "test" for signal in signals)
        judge = Judge(check, alpha / max(n_families, 1), self.reported, self._causes())
        rulings: list[Ruling] = []
        for signal in signals:
            self._serve(check, signal.columns)
            refusals = self.reported.source.refusals
            ruling = judge.rule(signal, current)
            if not self.waiver_for(check.name, signal.columns):
                if self.reported.source.refusals > refusals or (is_cut and not ruling.is_flagged):
                    ruling = cut(ruling)
                doubt = doubt_in(check.name, ruling)
                if doubt and (check.stage != "model" or signal.repair):
                    self.doubts.append(doubt)
                if ruling.is_flagged and ruling.pricing and ruling.pricing.repaired:
                    current = ruling.pricing.repaired
            rulings.append(ruling)
        return rulings, current

    def _record(self, check: Check, rulings: list[Ruling]) -> None:
        for cause in by_cause(rulings):
            lead = cause[0].signal
            finding = finding_of(check, cause, self.waiver_for(check.name, lead.columns))
            self.findings.append(finding)
            if finding.counts and (check.stage != "model" or lead.repair):
                self._add(Flaw(finding, lead.repair, cause[0].is_cut))

    def _serve(self, check: Check, columns: tuple[str, ...] | None) -> None:
        if ration := self.reported.source.ration:
            ration.serve((check.name, columns))

    def _add(self, flaw: Flaw) -> None:
        """Record a flaw. A failure takes the place of a warning of the same cause."""
        for at, earlier in enumerate(self.flaws):
            if flaw.outranks(earlier):
                self.flaws[at] = flaw
                self._demote(earlier.finding, follows_from(flaw.finding.check))
                return
        self.flaws.append(flaw)

    def _demote(self, finding: Finding, why: str) -> None:
        at = [id(found) for found in self.findings].index(id(finding))
        self.findings[at] = replace(finding, severity="info", price=None, unpriced=None)
        if finding.check not in self._causes():
            self.results = [
                replace(result, status="inconclusive", reason=f"{finding.title} {why}")
                if result.name == finding.check
                else result
                for result in self.results
            ]

    def _causes(self) -> dict[Cause, str]:
        causes: dict[Cause, str] = {}
        for found in self.findings:
            if found.counts:
                causes[found.check] = found.check
                causes.update({(found.check, column): found.check for column in found.columns})
        return causes

    def _seen_by(self, check: Check) -> Evaluation:
        if check.stage == "model":
            return self.on_all_rows.get(check.name, self.reported)
        if check.reads_model and whose(self.current) != whose(self.reported):
            return following(self.reported, self.current.repairs)
        return self.current


def _search(check: Check, evaluation: Evaluation, options: Mapping[str, Any]) -> list[Signal]:
    try:
        return list(check.search(evaluation, **options))
    except OutOfRefits:
        return list(check.search(replace(evaluation, is_frozen=True), **options))


def _ended(check: Check, status: Status, reason: str) -> CheckResult:
    return CheckResult(check.name, check.family, status, reason, check.asks)
