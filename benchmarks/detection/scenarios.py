"""Everything that the benchmark audits: a scenario makes one case for each seed."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import pandas as pd

import auditkit as ak
from auditkit.checks.catalogue import built_in_checks
from benchmarks.detection import combined, innocent, procedures
from benchmarks.detection.cases import generate
from benchmarks.detection.world import Case

STRENGTHS = ("weak", "medium", "strong")
ROW_CHECKS = (
    "resampled-before-split",
    "duplicate-rows",
    "entity-overlap",
    "temporal-leak",
    "near-duplicates",
)
COMBINATIONS = (
    ("target-encoding-leak", "leaky-feature"),
    ("target-encoding-leak", "near-duplicates"),
    ("identifier-leak", "duplicate-rows"),
    ("identifier-leak", "temporal-leak"),
    ("leaky-feature", "preprocessing-leak"),
    ("leaky-feature", "resampled-before-split"),
    ("duplicate-rows", "entity-overlap"),
    ("target-encoding-leak", "identifier-leak", "leaky-feature"),
    ("leaky-feature", "duplicate-rows", "entity-overlap"),
)
Maker = Callable[..., Case]
_AUDIT_QUIETLY = partial(ak.audit, progress=False)


@dataclass(frozen=True)
class Scenario:
    """`make` takes a seed, and perhaps a `model`. `flaws` are the checks that should object."""

    suite: str
    name: str
    make: Maker
    flaws: tuple[str, ...] = ()
    audit: Callable[..., ak.Report] = _AUDIT_QUIETLY


def scenarios() -> Iterator[Scenario]:
    for check in built_in_checks():
        for strength in STRENGTHS:
            yield Scenario(strength, check, partial(generate, check, strength=strength), (check,))
        yield Scenario("twins", check, partial(generate, check, flawed=False))
    for check in ROW_CHECKS:
        yield Scenario("folds", check, partial(_in_folds, check), (check,))
    for flaws in COMBINATIONS:
        yield Scenario("several", "+".join(flaws), partial(combined.generate, flaws=flaws), flaws)
    for suite, kinds in (
        ("clean", innocent.LOOKING_GUILTY),
        ("large", [innocent.many_rows]),
        ("lookalike", [innocent.strong_cause, innocent.strong_cause_tied_to_risk]),
    ):
        for kind in kinds:
            yield Scenario(suite, kind.__name__.replace("_", "-"), partial(innocent.generate, kind))
    for name in procedures.PROCEDURES:
        for suite, flaws in (("code", ("preprocessing-leak",)), ("code-twins", ())):
            make = partial(_procedure, name, flawed=bool(flaws))
            yield Scenario(suite, name, make, flaws, ak.audit_procedure)


def _in_folds(check: str, seed: int, **options: Any) -> Case:
    """The same rows in five shuffled folds, whose models learn from about as many."""
    case = generate(check, seed, **options)
    arguments = dict(case.arguments)
    table = pd.concat([arguments.pop("data"), arguments.pop("train")], ignore_index=True)
    return replace(case, arguments={**arguments, "data": table, "cv": 5})


def _procedure(name: str, seed: int, *, flawed: bool, model: str | None = None) -> Case:
    """A procedure brings its own model."""
    return Case(procedures.study(name, seed, flawed=flawed))
