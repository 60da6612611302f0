"""The report as JUnit XML: a test case for each check, and one for the verdict."""

from typing import TYPE_CHECKING, get_args
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from auditkit.errors import InputError, suggestion
from auditkit.report import words
from auditkit.report.notation import plain
from auditkit.report.parts import CheckResult, Finding, Severity

if TYPE_CHECKING:
    from auditkit.report.report import Report

_GRAVEST_FIRST = get_args(Severity)


def junit(report: "Report", fail_on: Severity) -> str:
    """A check fails on an unwaived finding at or above `fail_on`, the verdict if inconclusive."""
    if fail_on not in _GRAVEST_FIRST:
        raise InputError(f"fail_on cannot be {fail_on!r}. {suggestion(fail_on, _GRAVEST_FIRST)}")
    failing = _GRAVEST_FIRST[: _GRAVEST_FIRST.index(fail_on) + 1]
    # Some findings, such as a requirement's, come from no check.
    checks = {f.check: CheckResult(f.check, f.family, "flagged") for f in report.findings}
    checks |= {check.name: check for check in report.checks}
    suite = Element("testsuite", name="auditkit")
    suite.extend([_verdict(report), *(_case(check, report, failing) for check in checks.values())])
    counts = {"tests": "", "failures": "/failure", "errors": "/error", "skipped": "/skipped"}
    totals = {name: str(len(suite.findall(f"testcase{path}"))) for name, path in counts.items()}
    totals["time"] = str(report.provenance.get("seconds", 0))
    suite.attrib.update(totals)
    root = Element("testsuites", {"name": "auditkit", **totals})
    root.append(suite)
    indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{tostring(root, encoding="unicode")}\n'


def _verdict(report: "Report") -> Element:
    case = Element("testcase", classname="auditkit", name="verdict")
    line = f"{report.verdict.upper()}: {words.verdict_line(report)}"
    if report.verdict == "inconclusive":
        SubElement(case, "failure", type="inconclusive", message=plain(line))
    said = [line, words.score_line(report.headline), *words.caveats(report)]
    SubElement(case, "system-out").text = "\n".join(map(plain, said))
    return case


def _case(check: CheckResult, report: "Report", failing: tuple[Severity, ...]) -> Element:
    case = Element("testcase", classname=plain(f"auditkit.{check.family}"), name=plain(check.name))
    findings = [finding for finding in report.findings if finding.check == check.name]
    failures = [f for f in findings if f.severity in failing and not f.waiver]
    reason = plain(check.reason or "")
    if failures:
        lead = failures[0]
        failure = SubElement(case, "failure", type=lead.severity, message=plain(lead.title))
        failure.text = "\n\n".join(_described(finding, report) for finding in failures)
    elif check.status == "errored":
        SubElement(case, "error", message=reason)
    elif check.status in ("skipped", "inconclusive"):
        SubElement(case, "skipped", message=f"{check.status.capitalize()}. {reason}")
    said = [reason] * (check.status == "passed")
    said += [_described(finding, report) for finding in findings if finding not in failures]
    if said:
        SubElement(case, "system-out").text = "\n\n".join(said)
    return case


def _described(finding: Finding, report: "Report") -> str:
    details = words.details(finding, report.headline)
    lines = [f"{words.standing(finding).upper()}: {finding.title}"]
    return "\n".join(map(plain, lines + [f"{label}: {text}" for label, text in details.items()]))
