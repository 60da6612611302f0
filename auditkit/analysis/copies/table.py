"""The search for copies where the inputs are the columns of a table."""

import pandas as pd

from auditkit.analysis.copies.exact import equal_rows, without_keys
from auditkit.analysis.copies.near import close_pairs
from auditkit.data.sample import Array
from auditkit.errors import CannotScore
from auditkit.evaluation.evaluation import Evaluation


def compared(evaluation: Evaluation) -> pd.DataFrame:
    """The inputs that the model still has, without row keys."""
    if not evaluation.features:
        raise CannotScore("no input column is left to compare rows by")
    if kept := [column for column in evaluation.census.compared if column in evaluation.features]:
        return evaluation.table[kept]
    return without_keys(evaluation.table[list(evaluation.features)])


def exact_groups(evaluation: Evaluation) -> Array:
    return equal_rows(compared(evaluation))


def near_pairs(evaluation: Evaluation) -> tuple[Array, Array, Array]:
    frame = compared(evaluation)
    return close_pairs(frame, equal_rows(frame), evaluation.rng("near copies"))


def examples(evaluation: Evaluation, first: Array, second: Array) -> object:
    cells = evaluation.table[list(evaluation.features)]
    return [
        {side: cells.iloc[row].map(str).to_dict() for side, row in (("test", a), ("train", b))}
        for a, b in zip(first, second, strict=True)
    ]
