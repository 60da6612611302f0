"""Textbook cases, and figures published with real data."""

import json
from itertools import permutations

import numpy as np
import pandas as pd
import pytest

import auditkit as ak
from auditkit import metrics

approx = pytest.approx
SCAN = np.array([1, 1, 0, 1, 1, 1, 0, 1, 1, 1, 1, 0, 0, 0, 0, 0, 0, 0, 1, 0])
FALLING = np.arange(20, 0, -1)


@pytest.fixture(scope="module")
def reference(data_dir):
    return json.loads((data_dir / "reference.json").read_text(encoding="utf-8"))


def test_squared_against_absolute_error():
    found = [f([10, 10], p) for p in ([9, 11], [0, 20]) for f in (metrics.mse, metrics.mae)]
    assert found == [1, 1, 100, 10]


def test_accuracy_paradox():
    y, nothing = np.arange(10_000) < 100, np.zeros(10_000)
    assert (metrics.accuracy(y, nothing), metrics.recall(y, nothing)) == (0.99, 0)


def test_rates_from_counts():
    cells = {"y": [1, 0, 1, 0], "predictions": [1, 1, 0, 0], "counts": [40, 10, 60, 890]}
    found = [f(**cells) for f in (metrics.recall, metrics.precision, metrics.accuracy)]
    assert found == [0.4, 0.8, 0.93]
    assert metrics.expected_cost(**cells, costs=[[0, 5], [100, 1]]) == approx(6.09)
    assert metrics.net_benefit(**cells, risk=0.2) == approx(0.04 - 0.01 / 4)


def test_threshold_scan():
    table = metrics.threshold_table(SCAN, FALLING)
    assert len(table) == 21
    assert metrics.roc_auc(SCAN, FALLING) == approx(0.8)
    assert metrics.average_precision(SCAN, FALLING) == approx(0.80556, abs=1e-5)
    assert list(table.loc[11]) == approx([10, 9, 8, 2, 1, 0.85, 0.818, 0.9, 0.8, 0.857], abs=5e-4)
    assert list(table.loc[9]) == approx([12, 7, 8, 2, 3, 0.75, 0.778, 0.7, 0.8, 0.737], abs=5e-4)
    assert table["precision"].iloc[-1] == metrics.class_table(SCAN, SCAN)["prevalence"][1] == 0.5
    assert np.isnan(table["precision"][0])
    assert metrics.threshold_table(SCAN, FALLING, zero_division=1)["precision"][0] == 1
    with pytest.warns(RuntimeWarning, match="shown as 0"):
        assert metrics.threshold_table(SCAN, FALLING, zero_division="warn")["precision"][0] == 0
    assert metrics.precision_at_k(SCAN, FALLING, k=11) == approx(9 / 11)
    assert metrics.recall_at_k(SCAN, FALLING, k=9) == approx(0.7)
    grid = metrics.threshold_table(SCAN, FALLING, thresholds=[10, 9.5, 99, -1])
    assert list(grid["tp"] + grid["fp"]) == [11, 11, 0, 20]


def test_graded_ranking():
    ranked = [3, 0, 2, 1, 2], [5, 4, 3, 2, 1]
    assert metrics.dcg(*ranked, k=5) == approx(10.0912, abs=5e-5)
    assert metrics.dcg(ranked[0], ranked[0], k=5) == approx(10.8235, abs=5e-5)
    assert metrics.ndcg(*ranked, k=5) == approx(0.93235, abs=5e-6)
    assert metrics.ndcg(*ranked, k=5, gain="linear") == approx(0.91425, abs=5e-6)


@pytest.mark.parametrize("name", ["mrr", "ndcg", "precision_at_k", "recall_at_k"])
def test_ties_give_the_mean_over_every_way_to_break_them(name):
    relevance, scores, query = [0, 0, 2, 0, 1, 1], np.array([9, 5, 5, 5, 5, 1]), [0] * 6
    function = getattr(metrics, name)
    broken = [scores + np.array([0, *order, 0]) / 10 for order in permutations(range(4))]
    expected = np.mean([function(relevance, each, k=3, query=query) for each in broken])
    assert function(relevance, scores, k=3, query=query) == approx(expected)


def test_squashing_changes_calibration_and_not_discrimination():
    rng = np.random.default_rng(0)
    p = rng.random(2000)
    y, squashed = rng.random(2000) < p, 0.5 + (p - 0.5) / 4
    for same in (metrics.roc_auc, metrics.average_precision):
        assert same(y, squashed) == approx(same(y, p))
    for worse in (metrics.brier, metrics.log_loss, metrics.ece):
        assert worse(y, squashed) > worse(y, p) + 0.03
    true, timid = metrics.brier_parts(y, p), metrics.brier_parts(y, squashed)
    assert timid["discrimination"] == approx(true["discrimination"])
    assert true["miscalibration"] < 0.005
    assert timid["miscalibration"] == approx((3 / 4) ** 2 / 12, abs=0.01)
    assert timid @ [0, 1, -1, 1] == approx(metrics.brier(y, squashed))


def test_energy_demand(data_dir):
    days = pd.read_csv(data_dir / "worked" / "energy.csv")
    for model, expected in {
        "model_1": [10.799738, 2.777448, 0.846760],
        "model_2": [104.345125, 5.224704, -0.480575],
    }.items():
        found = [f(days["demand"], days[model]) for f in (metrics.mse, metrics.mae, metrics.r2)]
        assert found == approx(expected, abs=1e-6)


def test_fraud(data_dir):
    rows = pd.read_csv(data_dir / "worked" / "fraud.csv").query("split == 'test'")
    scored = rows["is_fraud"], rows["score"]
    assert metrics.accuracy(*scored) == approx(0.94833, abs=5e-6)
    assert (metrics.recall(*scored), metrics.roc_auc(*scored)) == (0, approx(0.797, abs=5e-4))
    table = metrics.threshold_table(*scored, thresholds=[0.05, 0.144444, 0.238889])
    assert list(table["precision"]) == approx([0.147651, 0.275862, 0.294118], abs=1e-6)
    assert list(table["recall"]) == approx([0.709677, 0.258065, 0.161290], abs=1e-6)


def test_propublica_tables(data_dir, reference):
    people = pd.read_csv(data_dir / reference["compas"]["file"])
    for race, known in reference["compas"]["values"].items():
        rows = people if race == "all" else people[people["race"] == race]
        scored = rows["two_year_recid"], rows["decile_score"]
        cells = metrics.confusion_matrix(*scored, threshold=5).to_numpy().ravel()
        assert list(cells) == [known[cell] for cell in ("tn", "fp", "fn", "tp")]
        for name, key in [("false_positive_rate", "fpr"), ("false_negative_rate", "fnr")]:
            found = ak.estimate(*scored, metric=name, threshold=5)
            assert (round(100 * found.value, 2), found.n) == (known[f"{key}_percent"], known["n"])


def test_berkeley_admissions(data_dir, reference):
    known = reference["ucb_admissions"]
    cells = pd.read_csv(data_dir / known["file"])

    def by_gender(rows):
        men, admitted = rows["Gender"] == "Male", rows["Admit"] == "Admitted"
        return metrics.confusion_matrix(men, admitted, counts=rows["Freq"]).to_numpy()

    overall, computed = by_gender(cells), known["computed_from_file"]
    for line, gender in zip(overall, ["Female", "Male"], strict=True):
        found = [line.sum(), line[1], round(100 * line[1] / line.sum(), 1)]
        assert found == list(known["values"][gender].values())
    (a, b), (c, d) = overall
    assert a * d / (b * c) == approx(computed["odds_ratio"], abs=1e-5)
    tables = {name: by_gender(rows) for name, rows in cells.groupby("Dept")}
    for name, rates in computed["admitted_percent_by_department"].items():
        found = 100 * tables[name][:, 1] / tables[name].sum(axis=1)
        assert list(found) == approx([rates["Female"], rates["Male"]], abs=0.005)
    top, bottom = sum((t[0] * t[1, ::-1]) / t.sum() for t in tables.values())
    assert top / bottom == approx(computed["mantel_haenszel_odds_ratio"], abs=1e-6)


def test_trec_eval(data_dir, reference, tmp_path):
    known = reference["trec_eval"]
    for part in ("qrels", "run"):
        table = pd.read_csv(data_dir / known[part])
        table.to_csv(tmp_path / part, sep=" ", header=False, index=False)
    items = metrics.read_trec(tmp_path / "qrels", tmp_path / "run", break_ties=True)
    printed = pd.read_csv(data_dir / known["expected"], dtype=str).set_index(["measure", "query"])
    for measure, name in {
        "map": "map",
        "ndcg": "ndcg(gain='linear')",
        "ndcg_cut_10": "ndcg@10(gain='linear')",
        "P_10": "precision@10",
        "P_5": "precision@5",
        "recip_rank": "mrr",
        "recall_100": "recall@100",
        "Rprec": "r_precision",
    }.items():
        for query, rows in [("all", items), *items.groupby("query")]:
            found = ak.estimate(rows["relevance"], rows["score"], metric=name, query=rows["query"])
            expected = (
                known["values"][measure] if query == "all" else printed["value"][measure, query]
            )
            assert found.value == approx(float(expected), abs=5e-5), (measure, query)
