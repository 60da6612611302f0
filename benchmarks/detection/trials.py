"""One whole audit of one case, set against the truth."""

import time
from dataclasses import dataclass

from benchmarks.detection.scenarios import Scenario


@dataclass(frozen=True)
class Trial:
    """What came of an audit.

    Attributes
    ----------
    is_found
        Every planted flaw has a warning or failure from its own check, and these name every
        planted column. None for a clean case.
    extras
        The check behind each further warning or failure: in a clean case, all of them.
    price, error, is_covered
        The reported score less the true one; the same for the corrected score; and whether its
        interval holds the truth. Where nothing is corrected, the reported score stands.
    """

    suite: str
    name: str
    seed: int
    model: str | None
    is_found: bool | None
    extras: list[str]
    has_failed: bool
    crashes: list[str]
    seconds: float
    price: float | None = None
    error: float | None = None
    is_covered: bool | None = None


def run(scenario: Scenario, seed: int, model: str | None = None) -> Trial:
    case = scenario.make(seed, **({"model": model} if model else {}))
    started = time.process_time()
    report = scenario.audit(**case.arguments)
    seconds = time.process_time() - started
    alarms = [finding for finding in report.findings if finding.counts]
    extras = [finding.check for finding in alarms]
    named = {name for found in alarms if found.check in scenario.flaws for name in found.columns}
    is_found = set(scenario.flaws) <= set(extras) and set(case.columns) <= named
    for check in set(scenario.flaws) & set(extras):
        extras.remove(check)
    accuracy = ()
    if scenario.flaws and case.truth:
        truth, reported = case.truth(), report.headline.reported
        corrected = report.headline.corrected or reported
        is_covered = bool(corrected.low <= truth <= corrected.high)
        accuracy = (reported.value - truth, corrected.value - truth, is_covered)
    return Trial(
        scenario.suite,
        scenario.name,
        seed,
        model,
        is_found if scenario.flaws else None,
        extras,
        report.verdict == "fail",
        [check.name for check in report.checks if check.status == "errored"],
        seconds,
        *accuracy,
    )
