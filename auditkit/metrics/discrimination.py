"""How well scores put positives above negatives, whatever the threshold."""

from dataclasses import replace
from functools import partial

import numpy as np

from auditkit.data.blocks import dot
from auditkit.data.sample import Array, Sample
from auditkit.data.sorting import positions_by_code
from auditkit.errors import UndefinedMetric
from auditkit.metrics.areas import PrecisionArea, RocArea
from auditkit.metrics.averages import Part, average_of, omission
from auditkit.metrics.defining import metric
from auditkit.metrics.grouping import Builder, left_out, one_against_rest
from auditkit.metrics.metric import CLASSIFICATION
from auditkit.metrics.statistic import Statistic
from auditkit.metrics.sweep import Sweep

_of_scores = partial(metric, direction="higher", bounds=(0, 1), tasks=CLASSIFICATION, uses="scores")


def _keeping_strata(build: Builder, sample: Sample, strata: Array) -> Statistic:
    return build(sample)


@_of_scores(within_strata=_keeping_strata)
def roc_auc(sample: Sample, *, average: str = "macro") -> Statistic:
    """Chance that a positive row outscores a negative one, ties counting half.

    Undefined unless both classes occur. More classes are each set against the rest, and averaged
    ("macro", "weighted" or "micro"); one that does not occur is omitted, with a warning.

    Examples
    --------
    >>> roc_auc(["fraud", "ok", "fraud", "ok"], [0.9, 0.2, 0.4, 0.6], pos_label="fraud")
    0.75
    """
    return _over_classes(_roc_area if sample.strata is None else _roc_area_within, sample, average)


@_of_scores()
def average_precision(sample: Sample, *, average: str = "macro") -> Statistic:
    """Area under the precision-recall curve, by steps. Undefined if no row is positive.

    Tied rows are flagged together, so a constant score gets the prevalence. Classes are averaged
    as in `roc_auc`.

    Examples
    --------
    >>> average_precision([1, 0, 0, 0, 0], [0.3, 0.3, 0.3, 0.3, 0.3])
    0.2
    """
    return _over_classes(_precision_area, sample, average)


def positives_of(sample: Sample) -> Array:
    """Which rows are positive. Undefined unless one of them has mass."""
    positives = np.asarray(sample.y == 1)
    if not sample.has_mass_in(positives):
        raise UndefinedMetric("There is no positive row.")
    return positives


def _roc_area(sample: Sample) -> Statistic:
    positives = dot(sample.observations, sample.y)
    sizes = np.array([sample.observations.sum() - positives, positives])
    if not sizes.all():
        raise UndefinedMetric(f"There is no {'positive' if sizes[0] else 'negative'} row.")
    trials = positives_of(sample)
    return RocArea(mass=sample.mass, shape="auc", sweep=Sweep(sample), trials=trials, sizes=sizes)


def _roc_area_within(sample: Sample) -> Statistic:
    assert sample.strata is not None
    parts, kept = [], np.zeros(len(sample), dtype=bool)
    for rows in positions_by_code(sample.strata):
        stratum = sample.take(rows)
        # A row that is scored several times is still one row.
        first = np.unique(stratum.identities, return_index=True)[1]
        if np.bincount(stratum.y[first], stratum.observations[first], 2).min() >= 2:
            masses = np.bincount(stratum.y, stratum.mass)
            parts.append(Part(masses.prod() / masses.sum(), rows, _roc_area(stratum)))
            kept[rows] = True
    if not parts:
        raise UndefinedMetric("No stratum holds two rows of each class.")
    return average_of(parts, len(sample), left_out(sample, kept, "lack two rows of each class"))


def _precision_area(sample: Sample) -> Statistic:
    trials = positives_of(sample)
    return PrecisionArea(mass=sample.mass, shape="bounded", sweep=Sweep(sample), trials=trials)


def _over_classes(build: Builder, sample: Sample, average: str) -> Statistic:
    if sample.task == "binary":
        return build(sample)
    if average == "micro":
        width = len(sample.classes)
        rows = np.repeat(np.arange(len(sample)), width)
        cells = sample.take(rows)
        y = (sample.y[:, None] == np.arange(width)).ravel().astype(np.int64)
        pooled = build(replace(cells, task="binary", rows=None, y=y, scores=sample.scored.ravel()))
        average_of_cells = average_of([Part(1, rows, pooled)], len(sample))
        return replace(average_of_cells, shape="bounded", trials=None)  # Each row has a positive.
    parts, omitted = [], []
    for position, label in enumerate(sample.classes):
        weight = dot(sample.mass, sample.y == position) if average == "weighted" else 1.0
        try:
            parts.append(Part(weight, None, build(one_against_rest(sample, position, np.int8))))
        except UndefinedMetric:
            omitted.append(label)
    if not parts:
        raise UndefinedMetric("No class can be set against the rest.")
    return replace(average_of(parts, len(sample), omission(omitted)), shape="bounded")
