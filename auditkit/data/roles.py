"""What the user says about a table: which column is what, and what data cannot show.

This module imports no numeric library, because the command line builds its flags from it.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, fields
from typing import Any, Literal

from auditkit.errors import InputError, suggestion

Kind = Literal["text", "texts", "mapping", "integer", "number", "switch", "object"]
_EMPTY: dict[Kind, object] = {"texts": (), "switch": False}


def setting(
    doc: str,
    kind: Kind = "text",
    *,
    default: object = None,
    flag: str | None = None,
    choices: tuple[str, ...] = (),
    column: bool = False,
) -> Any:
    """Declare a keyword of `audit()`, which is also a flag and a configuration key.

    `flag` is the singular of a list's name. `column` says that the values name columns.
    An "object" has no flag.
    """
    metadata = {"doc": doc, "kind": kind, "flag": flag, "choices": choices, "column": column}
    if kind == "mapping":
        return field(default_factory=dict, metadata=metadata)
    return field(default=_EMPTY.get(kind) if default is None else default, metadata=metadata)


def _column(doc: str) -> Any:
    return setting(doc, column=True)


def _columns(doc: str, flag: str | None = None) -> Any:
    return setting(doc, "texts", flag=flag, column=True)


@dataclass(frozen=True)
class Roles:
    """The roles of columns, and the user's declarations."""

    target: str | None = _column("The column that the model predicts.")
    pos_label: object = setting("The positive class of a binary target.")
    task: Any = setting(
        "The kind of problem, where the target does not show it.",
        choices=("binary", "multiclass", "regression", "ranking", "density"),
    )
    scores: str | Mapping[object, str] | None = setting(
        "The column of the model's scores, or a column for each class.", "object", column=True
    )
    predictions: str | None = _column("The column of predicted labels or values.")
    threshold: float | None = setting("Rows that score at least this are flagged.", "number")
    split: str | None = _column("The column that marks rows as train, validation or test.")
    features: tuple[str, ...] = _columns("The model's inputs, if not all columns.", "feature")
    ignore: tuple[str, ...] = _columns("Columns that are not inputs of the model.")
    entity: str | None = _column("The column that names the patient, user or device of a row.")
    time: str | None = _column("The column that says when each prediction is made.")
    query: str | None = _column("The column that groups the rows of a ranking.")
    sample_weight: str | None = _column("The column of each row's importance in the score.")
    counts: str | None = _column("The column that says how many observations a row stands for.")
    subgroups: tuple[str, ...] = _columns("Groups that must not fare worse.", "subgroup")
    confounders: tuple[str, ...] = _columns("Sites or sources to score within.", "confounder")
    suspects: tuple[str, ...] = setting(
        "Features, or words of a text, that the score must not depend on.", "texts", flag="suspect"
    )
    available: tuple[str, ...] = _columns("Columns that are known at prediction time.")
    unavailable: tuple[str, ...] = _columns("Columns that are not known at prediction time.")
    known_at: Mapping[str, str] = setting(
        "For a column, the column that says when its value became known.", "mapping", column=True
    )
    deployment: tuple[str, ...] = setting(
        "What the model will meet in use.", "texts", choices=("new-entities", "future")
    )
    fairness: tuple[str, ...] = setting(
        "The criteria that selection must meet across subgroups.",
        "texts",
        choices=("impact-ratio", "equal-opportunity", "equalised-odds"),
    )
    image: str | None = _column("The column of images: paths or arrays.")
    object_mask: str | None = _column("The column of masks of the thing to recognise.")
    artefact_mask: str | None = _column("The column of masks of an artefact, such as a ruler.")
    text: tuple[str, ...] = _columns("The columns of text that the model reads.")
    costs: Mapping[str, float] = setting(
        "What a false_positive and a false_negative cost.", "mapping", flag="cost"
    )
    ledger: str | None = setting("A file that records each scoring of a test set.")
    examples: bool = setting("Let the report show single rows, texts and images.", "switch")

    def __post_init__(self) -> None:
        for spec in fields(self):
            value = _checked(spec.name, getattr(self, spec.name), spec.metadata)
            object.__setattr__(self, spec.name, value)

    @property
    def modality(self) -> Literal["table", "image", "text"]:
        return "image" if self.image else "text" if self.text else "table"

    def named_columns(self) -> Iterator[tuple[str, str]]:
        """Each role that is given, with each column that it names."""
        for spec in fields(self):
            value = getattr(self, spec.name)
            names_columns = spec.metadata["column"] or (spec.name == "suspects" and not self.text)
            if value is None or not names_columns:
                continue
            if isinstance(value, Mapping):
                value = (*(value if spec.name == "known_at" else ()), *value.values())
            for column in value if isinstance(value, tuple) else (value,):
                yield spec.name, column


def _checked(name: str, value: Any, spec: Mapping[str, Any]) -> Any:
    """A setting in its one stored form, or an error that says what it should have been."""
    kind = spec["kind"]
    if kind == "texts":
        is_many = hasattr(value, "__iter__") and not isinstance(value, str)
        value = () if value is None else tuple(value) if is_many else (value,)
    elif value is None:
        return {} if kind == "mapping" else None
    _check_kind(name, value, kind)
    items = value if kind == "texts" else (value,)
    for item in items if spec["choices"] else ():
        if item not in spec["choices"]:
            raise InputError(f"{name} cannot be {item!r}. {suggestion(item, spec['choices'])}")
    return _column_names(name, value) if spec["column"] else value


def _check_kind(name: str, value: Any, kind: Kind) -> None:
    is_switch = isinstance(value, bool)
    expected, holds = {
        "integer": ("a whole number", hasattr(value, "__index__") and not is_switch),
        "number": ("a number", hasattr(value, "__float__") and not is_switch and value == value),
        "switch": ("true or false", is_switch),
        "mapping": ("a mapping of names to values", isinstance(value, Mapping)),
    }.get(kind, ("", True))
    if not holds:
        raise InputError(f"{name} must be {expected}, not {value!r}.")


def _column_names(role: str, value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _column_names(role, column) for key, column in value.items()}
    if isinstance(value, tuple):
        return tuple(dict.fromkeys(_column_names(role, column) for column in value))
    if not isinstance(value, str | int):
        raise InputError(
            f"{role} must name a column, but it is a {type(value).__name__}. "
            "Add the values to the table, and pass that column's name."
        )
    return str(value)
