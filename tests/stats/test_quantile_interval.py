import numpy as np
import pytest

import auditkit as ak


@pytest.mark.parametrize("quantile", [0.5, 0.9])
def test_the_closed_form_error_of_a_quantile_is_that_of_theory(quantile):
    rng, rows = np.random.default_rng(0), 20_000
    metric = ak.metrics.get("error_quantile", quantile=quantile)
    found = [ak.estimate(np.zeros(rows), rng.laplace(size=rows), metric=metric) for _ in range(20)]
    # Absolute Laplace errors are exponential, with density 1 - q at their quantile q.
    expected = np.sqrt(quantile * (1 - quantile) / rows) / (1 - quantile)
    assert {each.method for each in found} == {"t"}
    assert np.mean([each.standard_error for each in found]) == pytest.approx(expected, rel=0.05)


def test_the_interval_of_a_maximum_follows_from_its_step_down_to_the_next():
    found = ak.estimate(np.zeros(5), [1, -7, 2, 5, 3], metric="max_error")
    assert (found.value, found.low) == (7, 7)
    assert found.high == pytest.approx(7 + 19 * 2)


@pytest.mark.parametrize("rows", [1000, 2000])
def test_where_one_quantile_must_be_resampled_both_are(rows):
    errors = np.random.default_rng(0).normal(size=rows)
    models = {"fine": errors, "rounded": errors.round()}
    metric = ak.metrics.get("error_quantile", quantile=0.5)
    found, resampled = (
        ak.compare(np.zeros(rows), models, metric=metric, method=method).differences["rounded"]
        for method in ("auto", "bootstrap")
    )
    assert (found.low, found.high) == (resampled.low, resampled.high)
