"""Which rows a check must see, and so what it can conclude where the table streams."""

from collections.abc import Callable
from dataclasses import dataclass

from auditkit.data.roles import Roles
from auditkit.evaluation.evaluation import Evaluation


@dataclass(frozen=True)
class Scope:
    """What a check makes of a table that streams. With the defaults, a sample is enough.

    Attributes
    ----------
    doubt
        Why the sample could hide what all the rows hold, if it could. The check then cannot pass.
    counted
        Where some figure is of all rows, the sentence that says so, given the sample in words.
    cut_by, fits
        A check of the "model" stage that reads only labels, output and these columns is shown all
        the test rows, merged into cells, provided that it `fits` the evaluation of those.
    """

    doubt: Callable[[Evaluation], str | None] = lambda _: None
    counted: Callable[[Evaluation, str], str | None] = lambda *_: None
    cut_by: Callable[[Roles], tuple[str, ...]] | None = None
    fits: Callable[[Evaluation], object] = lambda _: True


def all_counted(sample: str) -> str:
    return f"All rows were counted; any test or price is on {sample}."


NEEDS_EVERY_ROW = "This check needs every row, so a sample can hide or understate the flaw."
CUTS_TIES = "Sampling cuts most ties between rows, so it can hide or understate this flaw."

SCOPES = {
    "every-row": Scope(doubt=lambda e: NEEDS_EVERY_ROW if e.census.sampled else None),
    "every-train-row": Scope(doubt=lambda e: CUTS_TIES if e.census.thinning > 1 else None),
    "sample": Scope(),
    "labels": Scope(cut_by=lambda _: ()),
    "subgroups": Scope(cut_by=lambda roles: roles.subgroups),
    # Cells keep no score for each of several classes.
    "output": Scope(cut_by=lambda _: (), fits=lambda e: e.labels.task != "multiclass"),
}
