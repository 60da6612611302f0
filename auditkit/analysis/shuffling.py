"""Shuffle columns among the test rows: the mask that shows whether a model reads them."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from auditkit.data.columns import numbers
from auditkit.data.sample import Array, positions_by_code
from auditkit.evaluation.evaluation import Evaluation
from auditkit.evaluation.masks import Borrowed
from auditkit.evaluation.source import Source

_MOST_OBSERVATIONS = 200_000


def shuffled(
    evaluation: Evaluation, columns: tuple[str, ...], strata: Array | None = None
) -> Evaluation:
    """The evaluation with the test rows' values of these columns dealt anew, all together.

    Given `strata`, a code per table row, values move only within a stratum. Rows that stand for
    several observations must first go through `one_row_each`.
    """
    rng, rows = evaluation.rng(f"shuffle {columns}"), evaluation.test_rows
    donors = np.arange(len(evaluation.table))
    for members in [slice(None)] if strata is None else positions_by_code(strata[rows]):
        donors[rows[members]] = rng.permutation(rows[members])
    return evaluation.masked(Borrowed(evaluation.table[list(columns)], donors))


def one_row_each(evaluation: Evaluation, most: int = _MOST_OBSERVATIONS) -> Evaluation:
    """The evaluation as masks see it, with a test row for each observation, or for `most`.

    The observations of one row would otherwise all be dealt the same value. The train rows stay
    where they are, so nothing is fitted again.
    """
    evaluation, column, table = evaluation.masked(), evaluation.roles.counts, evaluation.table
    if column is None:
        return evaluation
    counts = np.zeros(len(table), dtype=np.int64)
    counts[evaluation.test_rows] = numbers(table[column])[evaluation.test_rows]
    if counts.sum() > most:
        counts = evaluation.rng("one row each").binomial(counts, most / counts.sum())
    added = np.repeat(np.arange(len(table)), counts)
    rows = np.concatenate([np.arange(len(table)), added])
    per_row: dict[str, Any] = {
        name: values[rows]
        for name in ("y", "together", "periods", "strata")
        if (values := getattr(evaluation, name)) is not None
    }
    return replace(
        evaluation,
        **per_row,
        table=pd.concat([table, table.take(added).assign(**{column: 1})], ignore_index=True),
        origins=evaluation.origins.take(rows).reset_index(drop=True),
        splits=tuple(
            replace(split, test=len(table) + np.flatnonzero(np.isin(added, split.test)))
            for split in evaluation.splits
        ),
        # The added rows' positions mean other rows elsewhere, so outputs are not shared.
        source=replace(evaluation.source, outputs=Source().outputs),
    )
