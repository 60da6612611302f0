"""Adjustments for testing several things at once."""

import numpy as np
from numpy.typing import ArrayLike

from auditkit.data.sample import Array

_NORMAL_DRAWS = 20_000


def holm(p_values: ArrayLike) -> Array:
    """Adjusted p-values that bound the chance of any false alarm. NaN is not a test, and stays."""
    p = np.array(p_values, dtype=float)
    order = np.argsort(p)[: np.count_nonzero(~np.isnan(p))]
    p[order] = np.maximum.accumulate(p[order] * np.arange(len(order), 0, -1)).clip(max=1)
    return p


def largest_z(deviations: Array, seed: int) -> Array:
    """Draws of the largest |z| among estimates, given a line of deviations for each."""
    covariance = deviations @ deviations.T
    errors = np.sqrt(np.diag(covariance))
    variances, axes = np.linalg.eigh(covariance / np.outer(errors, errors))
    noise = np.random.default_rng(abs(seed)).standard_normal((_NORMAL_DRAWS, len(errors)))
    largest: Array = abs(noise * np.sqrt(variances.clip(0)) @ axes.T).max(axis=1)
    return largest
