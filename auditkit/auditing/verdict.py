"""The verdict."""

from collections.abc import Sequence

from auditkit.report.parts import CheckResult, Finding, Verdict


def verdict_of(findings: Sequence[Finding], results: Sequence[CheckResult]) -> Verdict:
    severities = {finding.severity for finding in findings if finding.counts}
    if severities:
        return "fail" if "fail" in severities else "warn"
    has_gap = any(r.status == "errored" or r.is_unmet for r in results)
    return "inconclusive" if has_gap or not any(r.has_concluded for r in results) else "pass"
