"""Every tool's outcomes on the same cases, as Markdown."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import mean

from benchmarks.detection.figures import markdown, share, tally
from benchmarks.detection.peers.rule import LEAKS, covered_by

OURS = "auditkit"
_CLAIM = "No peer detects more without also raising more false alarms"


@dataclass(frozen=True)
class Outcome:
    """One tool on one case, which is clean if it has no `flaw`. The sets are of checks."""

    flaw: str | None
    found_by: set[str]
    alarms: set[str]
    crashes: list[str]
    seconds: float


Outcomes = Mapping[str, Sequence[Outcome]]


@dataclass(frozen=True)
class Score:
    """Whether each flaw was found, and whether each clean case had an alarm.

    `earning_alarm` counts only the checks that found one of these flaws.
    """

    found: list[bool]
    any_alarm: list[bool]
    earning_alarm: list[bool]

    def cells(self) -> dict[str, str]:
        return {
            "Found": share(self.found),
            "Clean, any alarm": share(self.any_alarm),
            "Clean, from a check that found one": share(self.earning_alarm),
        }

    def beats(self, other: "Score") -> bool:
        """Its false alarms are counted leniently, and the other's strictly."""
        return sum(self.found) > sum(other.found) and (
            sum(self.earning_alarm) <= sum(other.any_alarm)
        )


def score(outcomes: Sequence[Outcome], flaws: Collection[str]) -> Score:
    flawed = [outcome for outcome in outcomes if outcome.flaw in flaws]
    clean = [outcome for outcome in outcomes if outcome.flaw is None]
    earning = {check for outcome in flawed for check in outcome.found_by}
    return Score(
        [bool(outcome.found_by) for outcome in flawed],
        [bool(outcome.alarms) for outcome in clean],
        [bool(outcome.alarms & earning) for outcome in clean],
    )


def scoreboard(outcomes: Outcomes) -> Iterator[str]:
    flaws = list(dict.fromkeys(outcome.flaw for outcome in outcomes[OURS] if outcome.flaw))
    peers = [tool for tool in outcomes if tool != OURS]
    scopes = [("All", flaws, peers), ("Leaks", LEAKS, peers)]
    scopes += [(f"Those that {peer} checks", covered_by(peer), [peer]) for peer in peers]
    rows, winners = {}, []
    for scope, within, rivals in scopes:
        scores = {tool: score(outcomes[tool], within) for tool in (OURS, *rivals)}
        rows |= {f"{scope}: {tool}": of.cells() for tool, of in scores.items()}
        winners += [f"{peer} ({scope})" for peer in rivals if scores[peer].beats(scores[OURS])]
    yield markdown("Flaws and tool", rows)
    if flaws and any(outcome.flaw is None for outcome in outcomes[OURS]):
        yield f"{_CLAIM}: " + (f"fails against {', '.join(winners)}." if winners else "holds.")
    else:
        yield f"{_CLAIM}: not tested, for want of flawed or of clean cases."
    rows = {flaw: {tool: _cell(tool, of, flaw) for tool, of in outcomes.items()} for flaw in flaws}
    rows["CPU s a case"] = {
        tool: f"{mean(outcome.seconds for outcome in of):.1f}" for tool, of in outcomes.items()
    }
    yield markdown("Found (clean cases with that alarm)", rows)
    for tool, of in outcomes.items():
        if crashes := tally(crash for outcome in of for crash in set(outcome.crashes)):
            yield f"Crashes of {tool}: {crashes}"


def _cell(tool: str, outcomes: Sequence[Outcome], flaw: str) -> str:
    if tool != OURS and flaw not in covered_by(tool):
        return "no check"
    of = score(outcomes, [flaw])
    rate = f"{sum(of.found)}/{len(of.found)}"
    return f"{rate} ({mean(of.earning_alarm):.0%})" if any(of.found) and of.any_alarm else rate
