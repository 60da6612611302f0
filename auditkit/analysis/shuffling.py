"""Shuffle columns among the test rows: the mask that shows whether a model reads them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from auditkit.analysis.shapley import CELLS_AT_ONCE
from auditkit.data.sample import Array, Sample
from auditkit.data.sorting import positions_by_code
from auditkit.evaluation.evaluation import Evaluation
from auditkit.evaluation.masks import Borrowed, filled
from auditkit.evaluation.sampling import note_sample
from auditkit.evaluation.source import Source

_MOST_OBSERVATIONS = 200_000


def shuffled(
    evaluation: Evaluation, columns: tuple[str, ...], strata: Array | None = None
) -> Evaluation:
    """The evaluation with the test rows' values of these columns dealt anew, all together.

    Given `strata`, a code per table row, values move only within a stratum. Rows that stand for
    several observations must first go through `one_row_each`.
    """
    donors = np.arange(len(evaluation.table))
    donors[evaluation.test_rows] = _donors(evaluation, columns, strata)
    return evaluation.masked(Borrowed(evaluation.table[list(columns)], donors))


def shuffled_samples(
    evaluation: Evaluation, groups: Sequence[tuple[str, ...]], strata: Array, odds: Array | None
) -> list[Sample]:
    """For one split, the sample that `shuffled` gives for each group, in few calls of the model.

    Given `odds`, one for each table row, values are drawn in proportion to them, and not dealt.
    """
    (split,), rows = evaluation.splits, evaluation.test_rows
    frame = evaluation.frame(rows)
    samples: list[Sample] = []
    at_once = max(CELLS_AT_ONCE // frame.size, 1)
    for first in range(0, len(groups), at_once):
        frames = []
        for group in groups[first : first + at_once]:
            donors = np.searchsorted(rows, _donors(evaluation, group, strata, odds))
            frames.append(filled(frame, frame, dict.fromkeys(group, donors)))
        output = evaluation.predict(
            split,
            pd.concat(frames, ignore_index=True),
            scores_suffice=evaluation.metric.uses != "predictions",
        )
        stacked = evaluation.sample_of(np.tile(rows, len(frames)), output)
        samples += map(stacked.take, np.arange(len(stacked)).reshape(len(frames), -1))
    return samples


def _donors(
    evaluation: Evaluation,
    columns: tuple[str, ...],
    strata: Array | None,
    odds: Array | None = None,
) -> Array:
    """For each test row, the table row whose values it is dealt."""
    rng, rows = evaluation.rng(f"shuffle {columns}"), evaluation.test_rows
    donors = rows.copy()
    for members in [slice(None)] if strata is None else positions_by_code(strata[rows]):
        pool = rows[members]
        if odds is None or not pool.size:
            donors[members] = rng.permutation(pool)
        else:
            donors[members] = rng.choice(pool, pool.size, p=odds[pool] / odds[pool].sum())
    return donors


def one_row_each(evaluation: Evaluation, most: int = _MOST_OBSERVATIONS) -> Evaluation:
    """The evaluation as masks see it, with a test row for each observation, or for `most`.

    The observations of one row would otherwise all be dealt the same value. The train rows stay
    where they are, so nothing is fitted again.
    """
    evaluation, column, table = evaluation.masked(), evaluation.roles.counts, evaluation.table
    if column is None:
        return evaluation
    counts = np.zeros(len(table), dtype=np.int64)
    counts[evaluation.test_rows] = evaluation.counts[evaluation.test_rows]
    if (size := counts.sum()) > most:
        counts = evaluation.rng("one row each").binomial(counts, most / size)
        note_sample(counts.sum(), size, "observations")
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
        origins=evaluation.origins.take(rows),
        splits=tuple(
            replace(split, test=len(table) + np.flatnonzero(np.isin(added, split.test)))
            for split in evaluation.splits
        ),
        # The added rows' positions mean other rows elsewhere, so outputs are not shared.
        source=replace(evaluation.source, outputs=Source().outputs),
    )
