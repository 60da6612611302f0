"""What a model gives for the rows that it was fitted on."""

from dataclasses import replace

import numpy as np

from auditkit.data.columns import codes
from auditkit.data.sample import Array, Sample
from auditkit.evaluation.evaluation import Evaluation
from auditkit.evaluation.sampling import enough, note_sample
from auditkit.evaluation.splits import Split

_MOST_ROWS = 5000


def has_train_output(evaluation: Evaluation) -> bool:
    """Whether a model can predict the train rows, or the table holds its output for some."""
    return any(_answered(evaluation, split.train).size for split in evaluation.splits)


def train_sample(evaluation: Evaluation) -> Sample:
    """Each split's train rows, or some of them, with the output of the split's own model."""
    splits = evaluation.splits
    parts = [_drawn(evaluation, split) for split in splits]
    outputs = [evaluation.output(split, rows) for split, rows in zip(splits, parts, strict=True)]
    folds = np.repeat([split.fold for split in splits], [len(rows) for rows in parts])
    return replace(evaluation.sample_of(np.concatenate(parts), *outputs), folds=folds)


def _answered(evaluation: Evaluation, rows: Array) -> Array:
    """Those of the rows for which there is the output that the metric reads."""
    given = evaluation.source.given
    if given is None:
        return rows
    reads_labels = evaluation.metric.uses == "predictions" and evaluation.roles.threshold is None
    if given.predictions is not None and (given.scores is None or reads_labels):
        values = given.predictions[rows]
        return rows[values >= 0 if evaluation.labels.classes else np.isfinite(values)]
    assert given.scores is not None
    is_missing = np.isnan(given.scores[rows])
    return rows[~(is_missing if is_missing.ndim == 1 else is_missing.any(axis=1))]


def _drawn(evaluation: Evaluation, split: Split) -> Array:
    """About `_MOST_ROWS` train rows at random, or more for a rare class. Queries stay whole."""
    rows, query = _answered(evaluation, split.train), evaluation.roles.query
    most = enough(_MOST_ROWS, evaluation.kinds[rows])
    # Leaving out a few heavy rows of counts would move the score by far more than its interval.
    if len(rows) <= most or evaluation.roles.counts:
        return rows
    groups = codes(evaluation.table[query].take(rows)) if query else np.arange(len(rows))
    places = evaluation.rng("train rows").permutation(groups.max() + 1)
    kept: Array = rows[places[groups] < len(places) * most / len(rows)]
    note_sample(len(kept), len(rows), "train rows")
    return kept
