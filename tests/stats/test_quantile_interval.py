import numpy as np
import pytest

import auditkit as ak


@pytest.mark.parametrize("quantile", [0.5, 0.9])
def test_the_closed_form_interval_of_an_error_quantile_covers(quantile):
    rng, metric = np.random.default_rng(0), ak.metrics.get("error_quantile", quantile=quantile)
    found = [ak.estimate(np.zeros(2000), rng.laplace(size=2000), metric=metric) for _ in range(300)]
    truth = -np.log(1 - quantile)
    assert {each.method for each in found} == {"t"}
    assert 0.92 <= np.mean([each.low <= truth <= each.high for each in found]) <= 0.98
