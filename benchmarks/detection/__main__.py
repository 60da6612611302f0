"""How often whole audits find a flaw, how well they price it, and how often they cry wolf.

    python -m benchmarks.detection --seeds 5 clean medium:20 several/leaky-feature

Name suites to run only those. `/NAME` keeps the scenarios with that check or name, and `:N` gives
them their own number of seeds. Intervals are at 95%.

    weak, medium, strong   each check's flawed case
    twins                  its clean twin
    folds                  the medium flaws of rows, under cross-validation
    several                two or three medium flaws in one table
    clean, large           sound evaluations that look guilty, and ones of 50,000 rows
    lookalike              an honest input that is as strong as a leak
    code, code-twins       leaky and clean procedures, for `audit_procedure`
"""

import argparse
import json
from collections.abc import Iterator, Sequence
from dataclasses import asdict
from pathlib import Path

from benchmarks.detection.scenarios import Scenario, scenarios
from benchmarks.detection.tables import tables
from benchmarks.detection.trials import Trial, run
from benchmarks.detection.world import MODELS


def chosen(choices: Sequence[str], n_seeds: int) -> dict[Scenario, int]:
    """The scenarios to run, each with its number of seeds."""
    known, plan = list(scenarios()), {}
    for choice in choices:
        path, _, count = choice.partition(":")
        suite, _, name = path.partition("/")
        found = [s for s in known if s.suite == suite and name in ("", s.name, *s.flaws)]
        if not found or not (count or "0").isdecimal():
            raise SystemExit(f"{choice!r} is not a known SUITE[/NAME][:SEEDS]. See --help.")
        plan |= dict.fromkeys(found, int(count or n_seeds))
    return plan or dict.fromkeys(known, n_seeds)


def trials(
    plan: dict[Scenario, int], first_seed: int, model: str | None, log: Path | None
) -> Iterator[Trial]:
    lines = log.read_text(encoding="utf-8").splitlines() if log and log.exists() else []
    logged = (Trial(**json.loads(line)) for line in lines)
    done = {(trial.suite, trial.name, trial.seed, trial.model): trial for trial in logged}
    # Seed by seed, so that the log of a run that is cut short favours no scenario.
    for seed in range(first_seed, first_seed + max(plan.values())):
        for scenario in (s for s, n_seeds in plan.items() if seed < first_seed + n_seeds):
            if (trial := done.get((scenario.suite, scenario.name, seed, model))) is None:
                trial = run(scenario, seed, model)
                if log:
                    with log.open("a", encoding="utf-8") as file:
                        print(json.dumps(asdict(trial)), file=file)
            yield trial


def main(arguments: Sequence[str] | None = None) -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("choices", nargs="*", metavar="SUITE[/NAME][:SEEDS]")
    parser.add_argument("--seeds", type=int, default=10, help="how many for each scenario")
    parser.add_argument("--first-seed", type=int, default=5000, help="tune on seeds below 5000")
    parser.add_argument("--model", choices=MODELS, help="in place of each case's own")
    parser.add_argument("--log", type=Path, help="a file of trials, to add to and resume from")
    options = parser.parse_args(arguments)
    plan = chosen(options.choices, options.seeds)
    results = list(trials(plan, options.first_seed, options.model, options.log))
    print(*tables(results), sep="\n\n")


if __name__ == "__main__":
    main()
