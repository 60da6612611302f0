"""Rows that every model labels alike, merged, so that cells are measured and not rows."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from auditkit.data.blocks import blocks
from auditkit.data.sample import Array, Sample
from auditkit.data.sorting import distinct, numbered


def as_confusion_cells(samples: Sequence[Sample]) -> Sequence[Sample]:
    """Samples on which metrics of labels are the same: these, if their rows must stay apart."""
    first = samples[0]
    if not len(first) or not all(_has_plain_labels(each, like=first) for each in samples):
        return samples
    if first.rows is not None and len(distinct(first.rows)) < len(first):
        return samples
    if any(_differs_only_in_scores(each, first) for each in samples[1:]):
        return samples
    counts = first.observations
    found = [_merged(samples, block, counts[block]) for block in blocks(len(first))]
    examples, counts = _merged(samples, *map(np.concatenate, zip(*found, strict=True)))
    return [replace(sample.take(examples), rows=None, counts=counts) for sample in samples]


def _has_plain_labels(sample: Sample, like: Sample) -> bool:
    apart = (sample.weights, sample.entities, sample.queries, sample.folds, sample.strata)
    if sample.predictions is None or not sample.classes or any(a is not None for a in apart):
        return False
    pairs = ((getattr(sample, name), getattr(like, name)) for name in ("rows", "counts"))
    return all(own is other or np.array_equal(own, other) for own, other in pairs)


def _differs_only_in_scores(sample: Sample, other: Sample) -> bool:
    """A cell keeps one row's score, so two such models could pass for one, known not to differ."""
    labels, scores = (
        np.array_equal(getattr(sample, name), getattr(other, name))
        for name in ("predictions", "scores")
    )
    return labels and not scores


def _merged(samples: Sequence[Sample], rows: Array | slice, counts: Array) -> tuple[Array, Array]:
    """One of these rows from each cell, and the sum of the cell's counts."""
    cells = np.zeros(len(counts), dtype=np.int64)
    for sample in samples:
        width = len(sample.classes)
        cells = (cells * width + sample.y[rows]) * width + sample.predicted[rows]
        (cells,), found = numbered([cells])
    examples = np.empty(len(found), dtype=np.int64)
    examples[cells] = np.arange(rows.start, rows.stop) if isinstance(rows, slice) else rows
    return examples, np.bincount(cells, counts)
