"""Put the cases of finished trials to every peer, and score all tools on them."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import asdict
from functools import cache
from pathlib import Path

from auditkit.data.roles import Roles
from benchmarks.detection.peers.exchange import Answer
from benchmarks.detection.peers.peer import ENVIRONMENTS, worker
from benchmarks.detection.peers.rule import naming
from benchmarks.detection.peers.scoreboard import OURS, Outcome, scoreboard
from benchmarks.detection.peers.studies import study_of
from benchmarks.detection.scenarios import scenarios
from benchmarks.detection.trials import Trial
from benchmarks.detection.world import Case

# The seeds of each scenario that peers get: about 75 cases, for they are slow.
SEEDS = {"medium": 1, "strong": 1, "planted": 1, "planted-twins": 1, "clean": 2}


def compare(trials: Iterable[Trial], log: Path | None = None) -> str:
    """The comparison as Markdown. Answers are kept beside `log`, and resumed from there."""
    cases = list(_tabular_cases(_share_of(trials)))
    if not cases:
        return f"No case to compare: peers get the tables of the suites {', '.join(SEEDS)}."
    outcomes = {OURS: [_ours(trial, flaw) for trial, flaw, _ in cases]}
    for peer in ENVIRONMENTS:
        answers = _answers(peer, cases, log and log.with_suffix(".peers.jsonl"))
        outcomes[peer] = [
            _theirs(peer, answer, flaw, case)
            for answer, (_, flaw, case) in zip(answers, cases, strict=True)
        ]
    versions = ", ".join(environment.title for environment in ENVIRONMENTS.values())
    return "\n\n".join([f"Against {versions}.", *scoreboard(outcomes)])


def _share_of(trials: Iterable[Trial]) -> Iterator[Trial]:
    """The first seeds of each scenario, whatever came of them, less flaws that proved weak."""
    taken: Counter[tuple[str, str]] = Counter()
    for trial in sorted(trials, key=lambda trial: trial.seed):
        if trial.strength == "weak":
            continue
        taken[trial.suite, trial.name] += 1
        if taken[trial.suite, trial.name] <= SEEDS.get(trial.suite, 0):
            yield trial


def _tabular_cases(trials: Iterable[Trial]) -> Iterator[tuple[Trial, str | None, Case]]:
    known = {(scenario.suite, scenario.name): scenario for scenario in scenarios()}
    for trial in trials:
        scenario = known[trial.suite, trial.name]
        case = scenario.make(trial.seed, **({"model": trial.model} if trial.model else {}))
        if Roles.among(case.arguments).modality == "table":
            (flaw,) = scenario.flaws or (None,)
            yield trial, flaw, case


def _answers(
    peer: str, cases: Sequence[tuple[Trial, str | None, Case]], log: Path | None
) -> Iterator[Answer]:
    lines = log.read_text(encoding="utf-8").splitlines() if log and log.exists() else []
    done = {tuple(key): Answer.parse(values) for key, values in map(json.loads, lines)}
    with ExitStack() as stack:
        started = cache(lambda: stack.enter_context(worker(peer)))
        for trial, _, case in cases:
            key = (ENVIRONMENTS[peer].title, trial.suite, trial.name, trial.seed, trial.model)
            if (answer := done.get(key)) is None:
                answer = started()(study_of(case.arguments))
                if log:
                    with log.open("a", encoding="utf-8") as file:
                        print(json.dumps([key, asdict(answer)]), file=file)
            yield answer


def _ours(trial: Trial, flaw: str | None) -> Outcome:
    found_by = {flaw} if flaw and trial.is_found else set()
    return Outcome(flaw, found_by, set(trial.extras), trial.crashes, trial.seconds)


def _theirs(peer: str, answer: Answer, flaw: str | None, case: Case) -> Outcome:
    found_by = naming(peer, answer.alarms, flaw, case.columns) if flaw else set()
    alarms = {alarm.check for alarm in answer.alarms}
    return Outcome(flaw, found_by, alarms, answer.crashes, answer.seconds)
