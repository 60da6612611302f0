"""How far is the corrected score from the truth, and does its interval hold it?

    python -m benchmarks.corrected_scores [--seeds 20] [--only NAME ...] [--data FOLDER]

Each generated case is audited with the checks for its flaws. Where none warns, the reported
score stands as the corrected one, so a miss counts as an error. With --data, the prices on the
real tables of that folder's manifest.json are printed beside the manifest's own.
"""

import argparse
import json
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

import auditkit as ak
from auditkit.checks.catalogue import built_in_checks
from benchmarks.detection import combined
from benchmarks.detection.cases import generate
from benchmarks.detection.world import Case

ROW_CHECKS = (
    "resampled-before-split",
    "duplicate-rows",
    "entity-overlap",
    "temporal-leak",
    "near-duplicates",
)
COMBINATIONS = (
    ("leaky-feature", "duplicate-rows"),
    ("leaky-feature", "entity-overlap"),
    ("duplicate-rows", "entity-overlap"),
    ("leaky-feature", "duplicate-rows", "entity-overlap"),
)
Maker = Callable[[int], Case]


def cross_validated(make: Maker, seed: int) -> Case:
    """The same rows in five shuffled folds, whose models learn from about as many."""
    case = make(seed)
    arguments = dict(case.arguments)
    table = pd.concat([arguments.pop("data"), arguments.pop("train")], ignore_index=True)
    return replace(case, arguments={**arguments, "data": table, "cv": 5})


def designs(only: list[str]) -> Iterator[tuple[tuple[str, ...], str, Maker]]:
    """The checks to run, the name of the design, and the maker of its cases."""
    single = {(name,): partial(generate, name) for name in built_in_checks()}
    joint = {flaws: partial(combined.generate, flaws=flaws) for flaws in COMBINATIONS}
    for checks, make in (single | joint).items():
        if (not only or "+".join(checks) in only) and make(0).truth is not None:
            is_about_rows = checks[-1] in ROW_CHECKS
            yield checks, "hold-out" if is_about_rows else "as generated", make
            if is_about_rows:
                yield checks, "5 folds", partial(cross_validated, make)


def outcome(case: Case, checks: tuple[str, ...]) -> dict[str, float]:
    assert case.truth is not None
    report, truth = ak.audit(**case.arguments, checks=checks, progress=False), case.truth()
    corrected = report.headline.corrected or report.headline.reported
    return {
        "true price": report.headline.reported.value - truth,
        "found": set(checks) <= {finding.check for finding in report.findings if finding.counts},
        "error": corrected.value - truth,
        "covered": corrected.low <= truth <= corrected.high,
    }


def print_generated(seeds: range, only: list[str]) -> None:
    print("| Flaws | Design | True price | Found | Median error | Bias | Covered |")
    print("|---|---|---|---|---|---|---|")
    for checks, design, make in designs(only):
        runs = pd.DataFrame([outcome(make(seed), checks) for seed in seeds])
        print(
            f"| {' + '.join(checks)} | {design} | {runs['true price'].median():.3f} "
            f"| {runs['found'].sum()}/{len(runs)} | {np.median(runs['error'].abs()):.3f} "
            f"| {runs['error'].mean():+.3f} | {runs['covered'].sum()}/{len(runs)} |",
            flush=True,
        )


def print_real(folder: Path) -> None:
    print("| Table | Findings | Reported | Corrected | Price | Known price |")
    print("|---|---|---|---|---|---|")
    for entry in json.loads((folder / "manifest.json").read_text(encoding="utf-8")):
        if entry["flaw"] not in ("duplicates", "entity-overlap", "temporal", "none"):
            continue
        report = ak.audit(
            folder / entry["file"],
            pos_label=entry["positive"],
            ignore=entry["drop"],
            checks=ROW_CHECKS,
            progress=False,
            **{role: entry[role] for role in ("target", "task", "entity", "time", "metric")},
        )
        reported, corrected = report.headline.reported, report.headline.corrected
        findings = ", ".join(f"{found.check} ({found.severity})" for found in report.findings)
        inflation = next((found.price.inflation for found in report.findings if found.price), None)
        print(
            f"| {entry['name']} | {findings or 'none'} | {reported.value:.3f} "
            f"| {with_interval(corrected)} | {with_interval(inflation)} "
            f"| {entry['with_flaw'] - entry['without_flaw']:.3f} |",
            flush=True,
        )


def with_interval(estimate: ak.Estimate | None) -> str:
    return f"{estimate.value:.3f} [{estimate.low:.3f}, {estimate.high:.3f}]" if estimate else ""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("--seeds", type=int, default=20, help="how many seeds for each case")
    parser.add_argument("--first-seed", type=int, default=1000)
    parser.add_argument("--only", nargs="+", default=[], help="checks, or checks joined by +")
    parser.add_argument("--data", type=Path, help="a folder of real tables with a manifest.json")
    options = parser.parse_args()
    if options.seeds:
        print_generated(range(options.first_seed, options.first_seed + options.seeds), options.only)
    if options.data:
        print_real(options.data)


if __name__ == "__main__":
    main()
