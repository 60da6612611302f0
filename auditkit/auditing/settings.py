"""The settings of an audit: each is a keyword of `audit()`, a flag and a configuration key."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from auditkit.data.declaring import setting
from auditkit.data.read_options import ReadOptions
from auditkit.data.roles import Roles
from auditkit.errors import InputError, suggestion


@dataclass(frozen=True, eq=False)
class Settings(ReadOptions, Roles):
    train: Any = setting("The rows that the model was fitted on.", "path")
    fresh: Any = setting("Later or outside rows, labelled or not.", "path")
    predictions_file: Any = setting("A table of scores, to join on the key.", "path")
    model: Any = setting("The model: an estimator, a function, a file or module:name.", "path")
    cv: Any = setting("A number of shuffled folds or, in Python, a splitter.", "folds")
    metric: Any = setting("The headline metric. By default the audit picks one, and says why.")
    checks: tuple[str, ...] = setting(
        "Run only these checks or families; each named check must conclude.", "texts", flag="check"
    )
    skip: tuple[str, ...] = setting("Checks or families to leave out.", "texts")
    require: tuple[str, ...] = setting("Checks that must conclude for a pass.", "texts")
    requirements: tuple[str, ...] = setting(
        "Bounds that intervals must meet, such as 'recall >= 0.8 in every subgroup'.",
        "texts",
        flag="requirement",
    )
    waivers: Sequence[Mapping[str, Any]] | None = setting(
        "Accepted findings, each with a check and a reason, and any columns and expiry.", "object"
    )
    check_options: Mapping[str, Mapping[str, Any]] | None = setting(
        "For a check, values of its settings.", "object"
    )
    repaired: Any = setting("A folder for the clean split and the columns to keep.", "path")
    intended_use: str | None = setting("What the model is for, in the report's words.")
    data_origin: str | None = setting("Where the data comes from.")
    metric_rationale: str | None = setting("Why this metric suits that use.")
    who_is_harmed: str | None = setting("Who is harmed if the model fails.")
    max_refits: int | None = setting(
        "The most times that the model is fitted, beyond those of the reported score.", "integer"
    )
    max_rows: int | None = setting(
        "The most rows of a Parquet or Dask table to hold; a longer one streams.", "integer"
    )
    scheduler: Any = setting("The address of a Dask scheduler or, in Python, a Client.")
    seed: int = setting("Seeds every random choice.", "integer", default=0)
    n_jobs: int | None = setting("How many folds to fit at once; -1 for all cores.", "integer")
    progress: bool | None = setting(
        "Show each step on standard error. By default, only on a terminal.", "switch"
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if not 0 <= self.seed < 2**32:
            raise InputError(f"seed is {self.seed}. Pass a whole number from 0 to {2**32 - 1}.")
        if self.max_refits is not None and self.max_refits < 0:
            raise InputError(f"max_refits is {self.max_refits}. Pass a whole number, 0 or more.")
        if self.n_jobs == 0:
            raise InputError("n_jobs is 0. Pass a number of jobs, or -1 for all cores.")


SPECS = {spec.name: spec for spec in fields(Settings)}


def settings_from(*layers: Mapping[str, Any]) -> Settings:
    """Settings from layers of values, in which a later value overrides an earlier one."""
    values = {}
    for layer in layers:
        for name, value in layer.items():
            if name not in SPECS:
                raise InputError(f"There is no setting {name!r}. {suggestion(name, SPECS)}")
            if value is not None:
                values[name] = value
    return Settings(**values)
