"""Every check of tabaudit. An alarm is a finding of medium severity or worse."""

from tabaudit.audit import run_audit
from tabaudit.findings import Severity

from benchmarks.detection.peers.exchange import Alarm, Answer, Study


def examine(study: Study) -> Answer:
    # It takes no roles, and reads every other column as an input.
    columns = [*study.features, study.target]
    test = None if study.test is None else study.test[columns]
    report = run_audit(study.train[columns], study.target, test)
    return Answer(
        [
            Alarm(finding.check, finding.columns)
            for finding in report.findings
            if finding.severity.rank <= Severity.MEDIUM.rank
        ],
        [f"{run.name}: {run.note}" for run in report.checks if run.status == "error"],
    )
