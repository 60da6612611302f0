"""A micro-averaged area of 1 is as certain as its number of rows makes it."""

import numpy as np
import pytest
from scipy.stats import binomtest

import auditkit as ak


@pytest.mark.parametrize("metric", ["roc_auc_micro", "average_precision_micro"])
@pytest.mark.parametrize("sizes", [(99, 99, 2), (2, 99, 99), (100, 100, 0)])
def test_a_perfect_score_has_wilsons_limit_whichever_class_is_last(metric, sizes):
    y = np.repeat([0, 1, 2], sizes)
    found = ak.estimate(y, np.eye(3)[y] * 0.7 + 0.1, classes=[0, 1, 2], metric=metric)
    expected = binomtest(200, 200).proportion_ci(method="wilson").low
    assert (found.value, found.low) == pytest.approx((1, expected), abs=1e-3)
