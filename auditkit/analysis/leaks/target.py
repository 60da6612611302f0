"""The labels of a screen, and how strongly a prediction follows them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.stats import norm, rankdata

from auditkit.data.levels import rarest_pooled
from auditkit.data.sample import Array

_MOST_CLASSES = 6


@dataclass(frozen=True, eq=False)
class Target:
    """What is to be predicted of some rows.

    Attributes
    ----------
    y
        Classes counted from 0, or the values of a regression target.
    clusters
        Codes of the rows that are not independent.
    """

    y: Array
    is_regression: bool
    clusters: Array

    @cached_property
    def classes(self) -> Array:
        """The classes, with the rarest pooled: each one costs a model of its own."""
        return self.y if self.y.max() < 2 else rarest_pooled(self.y, _MOST_CLASSES - 1)

    @cached_property
    def outcomes(self) -> Array:
        """What is predicted, a column each: the target's rank, or membership of a class."""
        if self.is_regression:
            return np.asarray(rankdata(self.y)[:, None] / len(self.y))
        members = np.eye(self.classes.max() + 1)[self.classes]
        return members[:, 1:] if members.shape[1] == 2 else members

    @cached_property
    def deviations(self) -> Array:
        deviations: Array = self.outcomes - self.outcomes.mean(axis=0)
        return deviations

    def strength(self, predicted: Array) -> float:
        """AUC, averaged over classes; for regression, (1 + rank correlation) / 2."""
        ranks = rankdata(predicted, axis=0) / len(predicted)
        return 0.5 + float((ranks * self.deviations / self._scale).mean())

    def standard_error(self, predicted: Array, baseline: Array | None = None) -> float:
        """Of a strength, or of its gain over a baseline: DeLong's, summed within clusters."""
        influence = self._influence(predicted)
        if baseline is not None:
            influence = influence - self._influence(baseline)
        sums = np.bincount(self.clusters, self.given_target(influence))
        return float(np.sqrt(sums @ sums)) / len(influence)

    def given_target(self, values: Array) -> Array:
        """What is left of a value per row, once the target has explained what it can."""
        known = np.column_stack([np.ones(len(values)), self.outcomes])
        if self.is_regression:
            scores = norm.ppf(rankdata(self.y) / (len(self.y) + 1))
            known = np.column_stack([known, np.vander(scores, 6)[:, :-1]])
        return np.asarray(values - known @ np.linalg.lstsq(known, values)[0])

    @cached_property
    def chance_error(self) -> float:
        """The standard error of the strength of noise that is shared within each cluster."""
        scaled = (self.deviations / self._scale).T
        variances = [(np.bincount(self.clusters, outcome) ** 2).sum() / 12 for outcome in scaled]
        return float(np.sqrt(np.mean(variances))) / len(self.y)

    def _influence(self, predicted: Array) -> Array:
        """How much each row moves the strength: by its own rank, and by the ranks it displaces."""
        parts = []
        for scores, deviations in zip(predicted.T, self.deviations.T, strict=True):
            ties = np.unique(scores, return_inverse=True)[1]
            sums = np.bincount(ties, deviations)
            below = (np.cumsum(sums) - sums / 2)[ties]
            parts.append((rankdata(scores) * deviations - below) / len(scores))
        return np.asarray((np.column_stack(parts) / self._scale).mean(axis=1))

    @cached_property
    def _scale(self) -> Array:
        """Twice the covariance of each outcome with its own rank: the best that can be had."""
        ranks = rankdata(self.outcomes, axis=0) / len(self.y)
        return np.asarray(np.maximum(2 * (ranks * self.deviations).mean(axis=0), 1e-12))
