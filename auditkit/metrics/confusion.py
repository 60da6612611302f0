"""Statistics of a confusion matrix, and their averages over classes."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from auditkit.data.blocks import mapped
from auditkit.data.sample import Array, Sample
from auditkit.errors import UndefinedMetric
from auditkit.metrics.averages import omission
from auditkit.metrics.statistic import Shape, Totals, ratio

# Takes TP, FP, FN and TN, and returns a numerator and a denominator.
Rate = Callable[[Array, Array, Array, Array], tuple[Array, Array]]


@dataclass(frozen=True, eq=False, kw_only=True)
class Confusion(Totals):
    """A function of each class's hits, actual rows and predicted rows."""

    observations: float

    def unseen_variance(self) -> float:
        # One more hit and one more miss per class, as in Agresti and Coull's plus-four interval.
        hit, actual, predicted = self.gradient
        misses = (actual[:, None] + predicted) ** 2
        np.fill_diagonal(misses, 0)
        squares = (hit + actual + predicted) ** 2 + misses.sum(axis=1) / max(self.width - 1, 1)
        return float(squares[self.totals[1] > 0].sum() * (self.mass.sum() / self.observations) ** 2)


def confusion(sample: Sample, combine: Callable[[Array, Array, Array], Array]) -> Confusion:
    """Apply `combine(hits, actual, predicted)` to a sample."""
    y, predictions = sample.y, sample.predicted
    return Confusion(
        mass=sample.mass,
        rows=sample,
        tallies=lambda r: [(r.y, r.y == r.predicted), (r.y, 1.0), (r.predicted, 1.0)],
        width=max(len(sample.classes), 2, y.max() + 1, predictions.max() + 1),
        combine=combine,
        shape="bounded",
        observations=sample.observations.sum(),
    )


def class_rate(
    sample: Sample, rate: Rate, average: str | None, lacking: str, shape: Shape = "proportion"
) -> Confusion:
    """A rate of the positive class, or its average over classes, each against the rest.

    `lacking` completes "There is no ..." for a class whose rate has no denominator.
    """
    if sample.task == "binary" and average is None:
        return _of_positive_class(sample, rate, lacking, shape)

    def combine(hits: Array, actual: Array, predicted: Array) -> Array:
        seen = (actual + predicted).real > 0
        top, bottom = (part * seen for part in _terms(rate, hits, actual, predicted))
        if average == "micro":
            return ratio(top.sum(axis=-1), bottom.sum(axis=-1))
        defined = bottom.real > 0
        weights = defined * (actual if average == "weighted" else 1)
        rates = np.where(defined, ratio(top, bottom), 0)
        return ratio((weights * rates).sum(axis=-1), weights.sum(axis=-1))

    statistic = confusion(sample, combine)
    if average == "micro":
        return statistic
    _, actual, predicted = statistic.totals
    defined = (_terms(rate, *statistic.totals)[1] > 0) & (actual + predicted > 0)
    omitted = [label for label, kept in zip(sample.classes, defined, strict=False) if not kept]
    return replace(statistic, note=omission(omitted)) if omitted else statistic


def _of_positive_class(sample: Sample, rate: Rate, lacking: str, shape: Shape) -> Confusion:
    def combine(hits: Array, actual: Array, predicted: Array) -> Array:
        return ratio(*_terms(rate, hits, actual, predicted))[..., 1]

    in_denominator = rate(*np.eye(4)[[3, 1, 2, 0]])[1] > 0
    statistic = confusion(sample, combine)
    trials = mapped(lambda r: in_denominator[2 * r.y + r.predicted], sample)
    if not sample.has_mass_in(trials):
        raise UndefinedMetric(f"There is no {lacking}.")
    return replace(statistic, shape=shape, trials=trials)


def _terms(rate: Rate, hits: Array, actual: Array, predicted: Array) -> tuple[Array, Array]:
    total = actual.sum(axis=-1, keepdims=True)
    tn = total - actual - (predicted - hits)
    rounding = tn.real * (abs(tn.real) < 1e-14 * total.real)
    return rate(hits, predicted - hits, actual - hits, tn - rounding)
