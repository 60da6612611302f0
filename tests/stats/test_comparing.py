import json

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn.metrics import f1_score

import auditkit as ak
from auditkit.stats.results import Difference
from auditkit.stats.thresholds import choose_threshold

approx = pytest.approx


def models(n, *aucs, seed=0, correlation=0.9):
    """Balanced labels, and correlated normal scores with these true AUCs."""
    rng = np.random.default_rng(seed)
    y, shared = np.arange(n) % 2, np.sqrt(correlation) * rng.normal(size=n)
    own = np.sqrt(1 - correlation) * rng.normal(size=(len(aucs), n))
    gaps = np.sqrt(2) * stats.norm.ppf(aucs)
    return y, {f"m{at}": gap * y + shared + own[at] for at, gap in enumerate(gaps)}


def test_proc_figures(data_dir):
    known = json.loads((data_dir / "reference.json").read_text(encoding="utf-8"))["asah"]
    rows = pd.read_csv(data_dir / known["file"])

    def compared(a, b):
        return ak.compare(rows["outcome"], rows[[b, a]], pos_label="Poor").differences[a]

    found = {
        n: ak.estimate(rows["outcome"], rows[n], pos_label="Poor") for n in known["auc"]["values"]
    }
    variances = {name: each.standard_error**2 for name, each in found.items()}
    assert {n: e.value for n, e in found.items()} == approx(known["auc"]["values"], abs=1e-12)
    assert variances == approx(known["delong_variance"]["values"], abs=1e-12)
    plain = stats.norm.interval(0.95, found["ndka"].value, found["ndka"].standard_error)
    assert plain == approx(known["delong_ci95"]["values"]["ndka"], abs=1e-12)
    for a, b, covariance in map(dict.values, known["delong_covariance"]["values"]):
        twice = variances[a] + variances[b] - compared(a, b).standard_error ** 2
        assert twice / 2 == approx(covariance, abs=1e-12)
    for a, b, z, p, limits in map(dict.values, known["delong_paired_test"]["values"]):
        gap = compared(a, b)
        observed = [gap.value / gap.standard_error, gap.p_value, gap.low, gap.high]
        assert observed == approx([z, p, *limits], abs=1e-11)


def test_half_a_point_of_auc_takes_thousands_of_rows():
    small = [ak.compare(*models(400, 0.950, 0.955, seed=s)).differences["m1"] for s in range(20)]
    unsettled = [gap for gap in small if gap.verdict == "inconclusive"]
    large = ak.compare(*models(200_000, 0.950, 0.955)).differences["m1"]
    assert len(unsettled) >= 13  # The power is 16%.
    assert all(gap.rows_needed > 400 for gap in unsettled)
    assert large.verdict == "better"
    assert large.rows_needed == approx(3400, rel=0.2)


@pytest.mark.parametrize(
    ("n", "auc", "margin", "verdict", "non_inferior"),
    [
        (5000, 0.8, None, "inconclusive", None),
        (5000, 0.8, 0.02, "equivalent", True),
        (100, 0.8, 0.005, "inconclusive", False),
        (5000, 0.7, 0.02, "worse", False),
        (5000, 0.9, 0.02, "better", True),
    ],
)
def test_verdicts(n, auc, margin, verdict, non_inferior):
    found = ak.compare(*models(n, 0.8, auc, seed=2), margin=margin).differences["m1"]
    assert (found.verdict, found.non_inferior) == (verdict, non_inferior)


def test_two_perfect_models_on_few_rows_are_not_shown_equivalent():
    y = np.arange(20) % 2
    assert (
        ak.compare(y, {"a": y, "b": 2 * y}, margin=0.01).differences["b"].verdict == "inconclusive"
    )


def test_a_lower_loss_is_better():
    y, noise = np.random.default_rng(0).normal(size=(2, 200))
    found = ak.compare(y, {"a": y + noise, "b": y + noise / 2}, metric="mae", margin=0.01)
    gap = found.differences["b"]
    assert (gap.value < 0, gap.verdict, gap.non_inferior) == (True, "better", True)


def test_many_equal_models_rarely_produce_a_winner():
    alarms = 0
    for seed in range(60):
        gaps = ak.compare(*models(300, *[0.8] * 10, seed=seed)).differences.values()
        alarms += any(gap.verdict != "inconclusive" for gap in gaps)
        assert all((gap.p_value < 0.05) == (gap.verdict != "inconclusive") for gap in gaps)
    assert alarms <= 7  # Unadjusted, about 16 are expected.


def test_queries_are_compared_by_the_paired_t_test():
    (y, scores), query = models(400, 0.7, 0.75), np.arange(400) // 20
    each = [
        [ak.metrics.ndcg(y[query == q], s[query == q], k=5) for q in range(20)]
        for s in scores.values()
    ]
    expected = stats.ttest_rel(each[1], each[0])
    found = ak.compare(y, scores, metric="ndcg@5", query=query).differences["m1"]
    assert (found.p_value, found.low) == approx(
        (expected.pvalue, expected.confidence_interval().low)
    )


def test_folds_get_the_nadeau_bengio_correction():
    rng = np.random.default_rng(0)
    (a, b), fold, row = rng.random((2, 200)), np.arange(200) // 20, np.arange(200) % 100
    gaps = (b - a).reshape(10, 20).mean(axis=1)
    error = np.sqrt(gaps.var(ddof=1) * (1 / 10 + 20 / 80))
    found = ak.compare(0 * a, {"a": a, "b": b}, metric="mae", fold=fold, row=row).differences["b"]
    assert (found.standard_error, found.method) == (approx(error), "nadeau-bengio")
    assert found.p_value == approx(2 * stats.t.sf(abs(gaps.mean()) / error, 9))


def test_train_against_test_log_likelihood():
    rng = np.random.default_rng(0)
    sides = {"train": rng.normal(-1, 1, 500), "test": rng.normal(-1.2, 1, 300)}
    found = ak.compare(None, sides, metric="mean_log_likelihood", paired=False).differences["test"]
    welch = stats.ttest_ind(sides["test"], sides["train"], equal_var=False).confidence_interval()
    assert (found.low, found.high) == approx(tuple(welch), abs=0.003)


def test_worth_at_a_volume():
    gain = Difference(0.01, 0.004, 0.016, 0.003, "t", 900, p_value=0.001)
    clicks = gain.worth(100e6, rate=0.002 / 0.01)
    assert (clicks.value, clicks.low, clicks.high) == approx((200_000, 80_000, 320_000))
    assert gain.worth(100, rate=-1).low == approx(-1.6)


@pytest.mark.parametrize(
    ("scores", "options", "message"),
    [
        ({"a": [1, 2]}, {}, "two or more"),
        ({"a": [1, 2], "b": [1]}, {}, "For 'b'"),
        ({"a": [1, 2], "b": [2, 1]}, {"margin": -1}, "margin"),
        ({"a": [0, 1], "b": [0, 0]}, {"metric": "precision"}, "undefined for 'b'"),
        ({"a": [1, 2], "b": [2, 1]}, {"fold": [0, 1]}, "undefined on a fold"),
        ({"a": [1, 2], "b": [2, 1]}, {"paired": False}, "by name"),
    ],
)
def test_bad_comparisons(scores, options, message):
    with pytest.raises(ak.InputError, match=message):
        ak.compare([0, 1], scores, **options)


@pytest.mark.parametrize("metric", ["f1", f1_score])
def test_the_chosen_threshold_is_the_best_and_is_scored_on_test_rows(metric):
    (y, scores), (test_y, test_scores) = models(60, 0.8), models(200, 0.8, seed=1)
    scores, test = scores["m0"], {"y": test_y, "scores": test_scores["m0"]}
    choice = choose_threshold(y, scores, metric=metric, test=test)
    best = max(ak.metrics.f1(y, scores, threshold=cut) for cut in scores)
    assert f1_score(y, scores >= choice.threshold) == approx(best)
    expected = f1_score(test_y, test["scores"] >= choice.threshold)
    assert next(iter(choice.estimates.values())).value == approx(expected)
    assert "chosen on validation rows" in choice.note


def test_thresholds_for_costs_budgets_and_precision():
    rng = np.random.default_rng(0)
    p = rng.random(20_000)
    y = rng.random(20_000) < p
    for metric, expected in {
        "expected_cost(costs=[[0, 1], [4, 0]])": 0.2,
        "net_benefit(risk=0.3)": 0.3,
        "precision@2000": 0.9,
        "recall_at_precision(precision=0.8)": 0.6,
    }.items():
        choice = choose_threshold(y, p, metric=metric)
        assert choice.threshold == approx(expected, abs=0.04)
        assert "same rows" in choice.note
    with pytest.raises(ak.InputError, match="does not depend"):
        choose_threshold(y, p, metric="roc_auc")


@pytest.mark.parametrize("method", ["auto", "bootstrap"])
@pytest.mark.parametrize("metric", ["roc_auc", "average_precision", "f1", "log_loss", "mae"])
def test_the_callers_arrays_are_only_read(metric, method):
    y, old, new, weights = np.random.default_rng(0).random((4, 200))
    y = (y < old).astype(np.int64)

    def compared():
        options = {"metric": metric, "method": method, "sample_weight": weights}
        return ak.compare(y, {"old": old, "new": new}, n_resamples=50, **options)

    before = [array.copy() for array in (y, old, new, weights)]
    first = compared()
    for array, copy in zip((y, old, new, weights), before, strict=True):
        np.testing.assert_array_equal(array, copy)
        array.flags.writeable = False
    assert compared() == first


def test_weights_give_the_same_digits_wherever_they_lie_in_memory():
    rng = np.random.default_rng(18)
    y, scores, weights = rng.integers(0, 2, 30_000), rng.random(30_000), rng.random(30_000)
    unaligned = np.frombuffer(b"\0" + weights.tobytes(), offset=1)
    first, second = (
        ak.estimate(y, scores, metric="brier", sample_weight=each) for each in (weights, unaligned)
    )
    assert first == second
