"""Scoring by fold, within strata, and one class against the rest."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from auditkit.data.sample import Array, Sample, moderated
from auditkit.data.sorting import positions_by_code
from auditkit.errors import UndefinedMetric, sentences
from auditkit.metrics.averages import Part, average_of
from auditkit.metrics.sorted_rows import share_sort
from auditkit.metrics.statistic import Statistic

Builder = Callable[[Sample], Statistic]


def over_folds(build: Builder, sample: Sample, folds: Array) -> Statistic:
    """The mean over folds or, if some fold has no value, the value on all rows together."""
    pooled = replace(sample, folds=None)
    groups = positions_by_code(folds)
    if len(groups) == 1:
        return build(pooled)
    try:
        parts = [Part(1.0, rows, build(pooled.take(rows))) for rows in groups]
    except UndefinedMetric as reason:
        whole = build(pooled)
        note = f"The folds are pooled, as the metric is undefined on at least one. {reason}"
        return replace(whole, note=sentences(note, whole.note))
    return average_of(parts, len(sample))


def with_balanced_strata(build: Builder, sample: Sample, strata: Array) -> Statistic:
    """Weight rows by P(label) / P(label | stratum), so that the stratum says nothing of it."""
    if sample.task not in ("binary", "multiclass"):
        raise UndefinedMetric("Of the metrics without classes, only r2 is defined within strata.")
    codes = np.unique(strata, return_inverse=True)[1]
    table = np.zeros((codes.max() + 1, sample.y.max() + 1))
    np.add.at(table, (codes, sample.y), sample.mass)
    seen = table.any(axis=0)
    table[~table[:, seen].all(axis=1)] = 0
    if seen.sum() < 2 or not table.any():
        raise UndefinedMetric("No stratum holds every class.")
    table = moderated(table)
    independent = np.outer(table.sum(axis=1), table.sum(axis=0)) / table.sum()
    weights = np.divide(independent, table, out=np.zeros_like(table), where=table > 0)
    weights = weights[codes, sample.y] * (1 if sample.weights is None else sample.weights)
    statistic = build(replace(sample, weights=weights, strata=None))
    note = left_out(sample, weights > 0, "lack a class")
    return replace(statistic, note=sentences(note, statistic.note))


def left_out(sample: Sample, kept: Array, why: str) -> str | None:
    """Say how many rows lie in strata that could not be used."""
    share = sample.observations[~kept].sum() / sample.observations.sum()
    return f"Strata that {why} are left out: {share:.1%} of the rows." if share else None


def one_against_rest(sample: Sample, position: int, dtype: type = np.int64) -> Sample:
    """The binary sample in which this class is the positive one.

    A narrower `dtype` for its labels saves memory, and suits only metrics that count or rank them.
    """
    label = sample.classes[position]
    binary = replace(sample, task="binary", classes=(f"not {label}", label))
    if sample.task != "binary" or position != 1:
        predictions = sample.predictions
        binary = replace(
            binary,
            y=(sample.y == position).astype(dtype),
            scores=_scores_for(sample, position),
            predictions=None if predictions is None else (predictions == position).astype(dtype),
        )
    share_sort(sample, position, binary)
    return binary


def _scores_for(sample: Sample, position: int) -> Array | None:
    """The scores of one of many classes, or of the negative one of two."""
    if (scores := sample.scores) is None:
        return None
    if scores.ndim == 2:
        return scores[:, position]
    return 1 - scores if sample.has_unit_scores else -scores
