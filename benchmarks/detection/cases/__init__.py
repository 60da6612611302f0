"""A module for each check, whose `generate` makes a flawed case or its clean twin."""

from importlib import import_module
from typing import Any

from benchmarks.detection.world import Case


def generate(check: str, seed: int = 0, *, flawed: bool = True, **options: Any) -> Case:
    module = import_module(f"{__name__}.{check.replace('-', '_')}")
    case: Case = module.generate(seed, flawed=flawed, **options)
    return case
