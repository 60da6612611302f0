"""Inputs on which metric libraries are known to give a wrong number without a word."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

from auditkit import InputError, metrics

pytestmark = pytest.mark.filterwarnings("error")
SCORES = [0.9, 0.2, 0.4, 0.6]
Y = [1, 0, 1, 0]


@pytest.mark.parametrize(
    ("yes", "no", "pos_label"),
    [("fraud", "ok", "fraud"), (True, False, None), (1, -1, None), (1, 2, 1), ("Yes", "No", None)],
)
def test_one_stated_class_is_positive_for_every_metric(yes, no, pos_label):
    y = [yes, no, yes, no]
    assert metrics.roc_auc(y, SCORES, pos_label=pos_label) == 0.75
    assert metrics.recall(y, [yes, no, no, no], pos_label=pos_label) == 0.5


def test_only_a_metric_that_needs_the_positive_class_asks_for_it():
    y = ["fraud", "ok", "fraud", "ok"]
    assert metrics.accuracy(y, ["ok"] * 4) == 0.5
    assert metrics.recall(y, ["ok"] * 4, average="macro") == 0.5
    for call in (metrics.roc_auc, metrics.accuracy, metrics.log_loss):
        with pytest.raises(InputError, match="pos_label"):
            call(y, SCORES)
    with pytest.raises(InputError, match="pos_label"):
        metrics.f1([1, 2], [1, 2])


@pytest.mark.parametrize(
    "kind", [list, tuple, np.array, pd.Series, pl.Series, pa.array, pd.DataFrame]
)
def test_containers(kind):
    assert metrics.roc_auc(kind(Y), kind(SCORES), sample_weight=kind([1, 1, 1, 1])) == 0.75


def test_probability_columns_are_never_assumed_sorted():
    y, table = ["low", "high"], [[0.8, 0.2], [0.4, 0.6]]
    expected = pytest.approx(0.366985, abs=1e-6)
    assert metrics.log_loss(y, table, classes=["low", "high"]) == expected
    assert metrics.log_loss(y, pd.DataFrame(table, columns=y), pos_label="low") == expected
    with pytest.raises(InputError, match="classes="):
        metrics.log_loss(y, table)


@pytest.mark.parametrize(
    ("function", "y", "output", "reason"),
    [
        (metrics.roc_auc, [0, 0, 0], [0.1, 0.2, 0.7], "no positive"),
        (metrics.average_precision, [0, 0, 0], [0.1, 0.2, 0.7], "no positive"),
        (metrics.precision, [0, 1], [0, 0], "no flagged"),
        (metrics.balanced_accuracy, [1, 1], [1, 0], "one class"),
        (metrics.mcc, [0, 1], [1, 1], "one class is predicted"),
        (metrics.r2, [2.0, 2.0], [2.0, 2.0], "constant"),
        (metrics.brier, [0, 1], [-2.0, 3.0], "probabilities"),
        (metrics.accuracy, [0, 1, 1], [2, 7, 9], "threshold"),
        (metrics.accuracy, [0, 1, 1], [-1, 1, 1], "threshold"),
        (metrics.ndcg, [0, 0], [1, 2], "No query has a relevant"),
    ],
)
def test_undefined_is_nan_with_a_reason(function, y, output, reason):
    with pytest.warns(RuntimeWarning, match=reason):
        assert np.isnan(function(y, output))


def test_what_one_class_does_define_remains():
    assert metrics.brier([0, 0, 0], [0.1, 0.2, 0.7]) == pytest.approx(0.18)


def test_an_absent_class_is_omitted_by_name():
    y, p = [0, 0, 1, 1], [[0.6, 0.3, 0.1], [0.3, 0.4, 0.3], [0.4, 0.5, 0.1], [0.2, 0.2, 0.6]]
    with pytest.warns(RuntimeWarning, match="omits 2"):
        assert metrics.roc_auc(y, p) == 0.625
    np.testing.assert_equal(metrics.class_table(y, p)["roc_auc"].to_numpy(), [0.75, 0.5, np.nan])


def test_a_class_that_is_only_predicted_counts_as_an_error():
    assert metrics.accuracy([0, 0, 1, 1], [0, 2, 1, 1]) == 0.75


@pytest.mark.parametrize("at", range(5))
def test_ties_reward_no_order(at):
    y, tied = np.arange(5) == at, [0.3] * 5
    assert metrics.roc_auc(y, tied) == 0.5
    for function in (metrics.average_precision, metrics.mean_average_precision):
        assert function(y, tied) == pytest.approx(0.2)
    assert metrics.precision_at_k(y, tied, k=2) == pytest.approx(0.2)


def test_large_logits_keep_their_order():
    assert metrics.roc_auc([0, 1, 0, 1], np.float32([40, 41, 42, 43])) == 0.75


def test_rounding_in_probabilities_is_tolerated():
    assert metrics.log_loss([0], [[0.333, 0.333, 0.333]]) == pytest.approx(-np.log(0.333))


def test_weights_act_as_repeated_rows():
    rows = {
        "y": [0, 1, 0, 1, 0],
        "scores": [0.1, 0.4, 0.5, 0.8, 0.9],
        "sample_weight": [1, 2, 1, 1, 0],
    }
    assert metrics.roc_auc(**rows) == pytest.approx(2 / 3)
    assert metrics.average_precision(**rows) == pytest.approx(5 / 6)
    assert 0.9 not in list(metrics.threshold_table(**rows)["threshold"])


def test_a_query_without_relevant_items_is_excluded_and_counted():
    with pytest.warns(RuntimeWarning, match="excluded: 1 of 2"):
        assert metrics.ndcg([2, 0, 0, 0], [0.9, 0.1, 0.9, 0.1], query=list("aabb")) == 1


def test_a_relevant_item_that_was_not_retrieved_counts():
    assert metrics.mean_average_precision([1, 1], [0.5, -np.inf]) == 0.5
    assert metrics.recall_at_k([1, 1], [0.5, -np.inf], k=5, query=[0, 0]) == 0.5


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: metrics.roc_auc(Y, [np.nan] * 4), "4 of 4 scores are missing"),
        (lambda: metrics.roc_auc(Y, [1, 2, np.inf, 3]), "1 of 4 scores are not finite"),
        (lambda: metrics.roc_auc(Y, list("abcd")), "not finite numbers"),
        (lambda: metrics.roc_auc([1, None, 0, 0], SCORES), "labels are missing"),
        (lambda: metrics.roc_auc(Y, SCORES[:3]), "3 scores but 4 labels"),
        (lambda: metrics.roc_auc([], []), "no labels"),
        (lambda: metrics.roc_auc(Y, None), "no scores"),
        (lambda: metrics.roc_auc("y", "score"), "given as str"),
        (lambda: metrics.roc_auc(SCORES, Y), "quantities"),
        (lambda: metrics.roc_auc([0, 1, 2, 2], SCORES), "per class"),
        (lambda: metrics.roc_auc([0, 1], [[0.5, 0.5], [1]]), "differ in length"),
        (lambda: metrics.roc_auc(Y, SCORES, sample_weight=[1, -1, 1, 1]), "negative"),
        (lambda: metrics.roc_auc(Y, SCORES, sample_weight=[0] * 4), "zero"),
        (lambda: metrics.roc_auc(Y, SCORES, counts=[1.5] * 4), "whole"),
        (lambda: metrics.roc_auc(Y, SCORES, pos_label=7), "not a label"),
        (lambda: metrics.log_loss([0], [[0.5, 0.1, 0.1]]), "row 0 sums to 0.7"),
        (lambda: metrics.accuracy(Y, ["yes", "no"] * 2), "same labels"),
        (lambda: metrics.f1(Y, SCORES, threshold="high"), "threshold"),
        (lambda: metrics.f1(Y, Y, average="mean"), "'macro'"),
        (lambda: metrics.mae(pd.to_datetime(["2020-01-01"]), [1]), "plain numbers"),
        (lambda: metrics.mae(Y, np.ones((4, 2))), "shape"),
        (lambda: metrics.ndcg([1, -1], [1, 2]), "relevance"),
        (lambda: metrics.ndcg(Y, SCORES, query=[1, None, 2, 2]), "queries are missing"),
        (lambda: metrics.expected_cost(Y, Y, costs=np.ones((3, 3))), "3 classes"),
        (lambda: metrics.roc_curve([0, 0], [0.1, 0.2]), "both classes"),
        (lambda: metrics.calibration_line([0, 1], [0.1, 0.9]), "follows from them"),
        (
            lambda: metrics.accuracy(pd.Series([1, 0, 0], [2, 0, 1]), pd.Series([0, 0, 1])),
            "indexes",
        ),
    ],
)
def test_bad_input_is_refused_by_cause(call, message):
    with pytest.raises(InputError, match=message):
        call()
