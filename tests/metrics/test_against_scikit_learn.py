from functools import partial

import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics as sk
from sklearn.calibration import calibration_curve
from sklearn.linear_model import LogisticRegression

from auditkit import metrics

pytestmark = [pytest.mark.parametrize("seed", range(4)), pytest.mark.filterwarnings("ignore")]
OF_LABELS = {
    "accuracy": sk.accuracy_score,
    "balanced_accuracy": sk.balanced_accuracy_score,
    "mcc": sk.matthews_corrcoef,
}
AVERAGED = {"precision": sk.precision_score, "recall": sk.recall_score, "f1": sk.f1_score}


def draw(seed, width):
    """Labels, tied probabilities and, for odd seeds, weights with some zeros."""
    rng = np.random.default_rng(seed)
    y = rng.integers(0, width, 80)
    p = softmax(np.eye(width)[y] + rng.normal(size=(80, width)).round(), axis=1)
    weights = rng.random(80) * (rng.random(80) < 0.9) if seed % 2 else None
    return y, p, {"sample_weight": weights}


def test_binary(seed):
    y, p, weights = draw(seed, 2)
    p, flagged = p[:, 1], p[:, 1] >= 0.5
    for name, reference in {
        **OF_LABELS,
        **AVERAGED,
        "specificity": partial(sk.recall_score, pos_label=0),
        "npv": partial(sk.precision_score, pos_label=0),
        "false_negative_rate": lambda *a, **k: 1 - sk.recall_score(*a, **k),
        "false_positive_rate": lambda *a, **k: 1 - sk.recall_score(*a, **k, pos_label=0),
    }.items():
        expected = pytest.approx(reference(y, flagged, **weights))
        assert getattr(metrics, name)(y, flagged, **weights) == expected, name
        assert getattr(metrics, name)(y, p, **weights) == expected, name
    for ours, reference in [
        (metrics.roc_auc, sk.roc_auc_score),
        (metrics.average_precision, sk.average_precision_score),
        (metrics.log_loss, sk.log_loss),
        (metrics.brier, sk.brier_score_loss),
    ]:
        assert ours(y, p, **weights) == pytest.approx(reference(y, p, **weights))
    expected = sk.fbeta_score(y, flagged, beta=2, **weights)
    assert metrics.fbeta(y, flagged, beta=2, **weights) == pytest.approx(expected)


def test_multiclass(seed):
    y, p, weights = draw(seed, 4)
    predicted = p.argmax(axis=1)
    for name, reference in OF_LABELS.items():
        expected = reference(y, predicted, **weights)
        assert getattr(metrics, name)(y, predicted, **weights) == pytest.approx(expected)
    for average in ("macro", "micro", "weighted"):
        options = {"average": average, **weights}
        for name, reference in AVERAGED.items():
            expected = reference(y, predicted, **options)
            assert getattr(metrics, name)(y, p, **options) == pytest.approx(expected)
        expected = sk.roc_auc_score(y, p, multi_class="ovr", **options)
        assert metrics.roc_auc(y, p, **options) == pytest.approx(expected)
        expected = sk.average_precision_score(np.eye(4)[y], p, **options)
        assert metrics.average_precision(y, p, **options) == pytest.approx(expected)
    assert metrics.log_loss(y, p, **weights) == pytest.approx(sk.log_loss(y, p, **weights))
    expected = 4 * sk.mean_squared_error(np.eye(4)[y], p, **weights)
    assert metrics.brier(y, p, **weights) == pytest.approx(expected)
    expected = sk.f1_score(y, predicted, average=None, **weights)
    assert metrics.class_table(y, p, **weights)["f1"].to_numpy() == pytest.approx(expected)
    expected = sk.confusion_matrix(y, predicted, **weights)
    assert metrics.confusion_matrix(y, p, **weights).to_numpy() == pytest.approx(expected)


def test_regression(seed):
    y, p, weights = draw(seed, 3)
    y, predicted = 1e6 + y, 1e6 + p @ [0, 1, 2]
    for ours, reference in [
        (metrics.mse, sk.mean_squared_error),
        (metrics.rmse, sk.root_mean_squared_error),
        (metrics.mae, sk.mean_absolute_error),
        (metrics.r2, sk.r2_score),
    ]:
        assert ours(y, predicted, **weights) == pytest.approx(reference(y, predicted, **weights))
    assert metrics.max_error(y, predicted) == sk.max_error(y, predicted)
    errors = abs(y - predicted)
    expected = np.quantile(errors, 0.8, method="inverted_cdf", weights=weights["sample_weight"])
    assert metrics.error_quantile(y, predicted, quantile=0.8, **weights) == expected


@pytest.mark.parametrize("k", [None, 3])
def test_ranking(seed, k):
    y, p, _ = draw(seed, 3)
    scores, query = p[:, 2].round(1), np.arange(80) // 10
    weights = np.random.default_rng(seed).random(8)
    given = {"query": query, "k": k, "sample_weight": weights[query]}
    for ours, reference in [(metrics.ndcg, sk.ndcg_score), (metrics.dcg, sk.dcg_score)]:
        for gain, gains in [("linear", y), ("exponential", 2**y - 1)]:
            expected = reference(
                gains.reshape(8, 10), scores.reshape(8, 10), k=k, sample_weight=weights
            )
            assert ours(y, scores, gain=gain, **given) == pytest.approx(expected)
    each = [sk.average_precision_score(y[query == q] > 0, scores[query == q]) for q in range(8)]
    assert metrics.mean_average_precision(y, scores, query=query) == pytest.approx(np.mean(each))


def test_curves(seed):
    y, p, weights = draw(seed, 2)
    p = p[:, 1]
    fpr, tpr, cuts = sk.roc_curve(y, p, drop_intermediate=False, **weights)
    assert metrics.roc_curve(y, p, **weights).to_numpy() == pytest.approx(np.c_[cuts, fpr, tpr])
    precision, recall, cuts = sk.precision_recall_curve(y, p, **weights)
    expected = np.c_[cuts, precision[:-1], recall[:-1]][::-1]
    assert metrics.precision_recall_curve(y, p, **weights).to_numpy() == pytest.approx(expected)
    best = recall[precision >= 0.8].max()
    assert metrics.recall_at_precision(y, p, precision=0.8, **weights) == pytest.approx(best)


def test_calibration(seed):
    y, p, weights = draw(seed, 2)
    p = p[:, 1]
    observed, predicted = calibration_curve(y, p, n_bins=10)
    curve = metrics.reliability_curve(y, p)
    assert curve[["predicted", "observed"]].to_numpy() == pytest.approx(np.c_[predicted, observed])
    assert metrics.ece(y, p) == pytest.approx(abs(observed - predicted) @ curve["n"] / 80)
    fit = LogisticRegression(C=1e12, tol=1e-10).fit(np.log(p / (1 - p))[:, None], y, **weights)
    line = metrics.calibration_line(y, p, **weights)
    assert line["slope"] == pytest.approx(fit.coef_.item(), abs=1e-5)
    shifted = 1 / (1 + (1 - p) / p * np.exp(-line["intercept"]))
    assert np.average(shifted - y, weights=weights["sample_weight"]) == pytest.approx(0, abs=1e-9)
