"""Errors of cross-validated scores that allow for the folds' shared training rows."""

from dataclasses import replace

import numpy as np

from auditkit.data.sorting import positions_by_code
from auditkit.errors import InputError, UndefinedMetric
from auditkit.metrics.registry import Metric
from auditkit.stats.measurement import Measurement


def across_folds(measurement: Measurement, metric: Metric) -> Measurement:
    """Take the error from the spread of the folds' scores (Nadeau and Bengio, 2003)."""
    sample = measurement.sample
    assert sample.folds is not None
    groups = positions_by_code(sample.folds)
    n_folds, n_test = len(groups), sample.observations.sum() / len(groups)
    n_train = measurement.rows.count(sample.mass) - n_test
    if n_folds < 2 or n_train <= 0:
        raise InputError("Every row is in one fold. Pass two or more folds, or leave out fold.")
    try:
        values = np.array([metric.compute(sample.take(rows)) for rows in groups])
    except UndefinedMetric as reason:
        raise InputError(
            f"{metric.name} is undefined on a fold. {reason} Use stratified or fewer folds, or "
            "leave out fold to compare the pooled predictions."
        ) from reason
    scale = np.sqrt((1 / n_folds + n_test / n_train) / (n_folds - 1))
    return replace(
        measurement,
        statistic=replace(measurement.statistic, shape="symmetric"),
        deviations=(values - values.mean()) * scale,
        degrees=n_folds - 1,
        replicates=None,
        note=None,
        method="nadeau-bengio",
    )
