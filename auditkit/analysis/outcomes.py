"""Columns that restate the target, whose slices would only say that errors are errors."""

from collections.abc import Mapping

import numpy as np

from auditkit.analysis.conditions import Binned
from auditkit.analysis.excess import Errors
from auditkit.analysis.rule_search import Rule, matching
from auditkit.data.blocks import binned_sums, summed, weighted_mean
from auditkit.data.sample import Array, Sample


def outcomes_among(columns: Mapping[str, Binned], errors: Errors) -> tuple[str, ...]:
    """The columns that alone err under half as much as both the model and a constant.

    A model that is set to catch a rare class errs far more than a constant does.
    """
    sample = errors.sample
    of_constant = _error_knowing(np.zeros(len(sample), dtype=np.uint8), sample)
    limit = 0.5 * min(float(sample.mass @ errors.actual), of_constant)
    return tuple(name for name, one in columns.items() if _error_knowing(one.codes, sample) < limit)


def telltale(rule: Rule, columns: Mapping[str, Binned], errors: Errors) -> str | None:
    """If the model is wrong on most of a slice, the column that by itself says what is right.

    Under its condition, the other classes are less than half as common as in all rows.
    """
    sample, inside = errors.sample, matching(rule, columns)
    mass = sample.mass
    if not sample.classes or weighted_mean(errors.actual, mass * inside) <= 0.5:
        return None
    is_other = sample.y != binned_sums(sample.y, mass * inside).argmax()
    share, name = min(
        (weighted_mean(is_other, mass * matching((part,), columns)), part.column) for part in rule
    )
    return name if share < 0.5 * weighted_mean(is_other, mass) else None


def _error_knowing(coded: Array, sample: Sample) -> float:
    """The total error of giving each row the commonest class, or the mean, of its code."""
    mass = sample.mass
    if sample.classes:
        width = len(sample.classes)
        size = (int(coded.max()) + 1) * width

        def tallied(codes: Array, y: Array, masses: Array) -> Array:
            return binned_sums(codes.astype(np.int64) * width + y, masses, size)

        cells = summed(tallied, coded, sample.y, mass).reshape(-1, width)
        return float((cells.sum(axis=1) - cells.max(axis=1)).sum())
    means = np.bincount(coded, mass * sample.y) / np.bincount(coded, mass).clip(1e-300)
    return float(mass @ abs(sample.y - means[coded]))
