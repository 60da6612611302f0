"""The verdict."""

from collections.abc import Collection, Sequence

from auditkit.report.parts import CheckResult, Finding, Verdict


def verdict_of(
    findings: Sequence[Finding], results: Sequence[CheckResult], required: Collection[str]
) -> Verdict:
    severities = {finding.severity for finding in findings if finding.counts}
    if severities:
        return "fail" if "fail" in severities else "warn"
    concluded = {result.name for result in results if result.status in ("passed", "flagged")}
    has_crashed = any(result.status == "errored" for result in results)
    if has_crashed or not concluded or not concluded.issuperset(required):
        return "inconclusive"
    return "pass"
