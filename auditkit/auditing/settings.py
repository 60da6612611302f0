"""The settings of an audit: each is a keyword of `audit()`, a flag and a configuration key."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

from auditkit.data.declaring import setting
from auditkit.data.read_options import ReadOptions
from auditkit.data.roles import Roles
from auditkit.errors import InputError, suggestion


@dataclass(frozen=True)
class Settings(ReadOptions, Roles):
    metric: Any = setting("The headline metric. By default the audit picks one, and says why.")
    checks: tuple[str, ...] = setting(
        "Run only these checks or families; each check must conclude.", "texts", flag="check"
    )
    skip: tuple[str, ...] = setting("Checks or families to leave out.", "texts")
    require: tuple[str, ...] = setting("Checks that must conclude for a pass.", "texts")
    check_options: Mapping[str, Mapping[str, Any]] | None = setting(
        "For a check, values of its settings.", "object"
    )
    intended_use: str | None = setting("What the model is for, in the report's words.")
    data_origin: str | None = setting("Where the data comes from.")
    metric_rationale: str | None = setting("Why this metric suits that use.")
    who_is_harmed: str | None = setting("Who is harmed if the model fails.")
    seed: int = setting("Seeds every random choice.", "integer", default=0)
    n_jobs: int | None = setting("How many folds to fit at once; -1 for all cores.", "integer")

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.seed is None or not 0 <= self.seed < 2**32:
            raise InputError(f"seed is {self.seed}. Pass a whole number from 0 to {2**32 - 1}.")
        if self.n_jobs == 0:
            raise InputError("n_jobs is 0. Pass a number of jobs, or -1 for all cores.")


def settings_from(values: Mapping[str, Any]) -> Settings:
    known = [spec.name for spec in fields(Settings)]
    for name in values:
        if name not in known:
            raise InputError(f"There is no setting {name!r}. {suggestion(name, known)}")
    return Settings(**{name: value for name, value in values.items() if value is not None})
