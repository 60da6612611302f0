import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.model_selection import LeaveOneOut

import auditkit as ak

NAME = "suspect-reliance"


def run(data, model, *suspects, checks=(), **options):
    options = {"target": "y", "metric": "roc_auc", "checks": [NAME, *checks], **options}
    report = ak.audit(data, model=model, suspects=suspects, **options)
    result = next(result for result in report.checks if result.name == NAME)
    return result, [finding for finding in report.findings if finding.check == NAME]


@pytest.fixture
def table():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(1200, 3)), columns=["a", "b", "noise"])
    return rows.assign(y=(1.5 * rows.a + rows.b + rng.logistic(size=1200) > 0) * 1)


def test_fails_a_suspect_that_is_read_though_another_column_says_the_same(table):
    result, (finding,) = run(table.assign(twin=table.a), lambda X: X.a + X.b, "a")
    assert (result.status, finding.severity, finding.columns) == ("flagged", "fail", ("a",))
    assert finding.evidence["effect"]["value"] > 0.1
    assert finding.price.inflation.value == pytest.approx(0, abs=0.005)


def test_passes_a_suspect_that_predicts_but_is_not_read(table):
    assert run(table, lambda X: X.b, "a")[0].status == "passed"


def test_a_suspect_that_never_varies_in_the_test_rows_does_not_pass(table):
    assert run(table.assign(a=1.0), lambda X: 9 * X.a + X.b, "a")[0].status == "inconclusive"


def test_blames_only_the_suspect_that_matters(table):
    _, findings = run(table, LogisticRegression(), "a", "noise")
    assert [finding.columns for finding in findings] == [("a",)]


def test_finds_suspects_that_matter_only_together():
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(3000, 9))).add_prefix("x")
    weights = np.array([1.5, *[0.2] * 8])
    y = rows @ weights + rng.logistic(size=3000) > 0
    _, (finding,) = run(rows.assign(y=y), lambda X: X @ weights, *rows.columns[1:])
    assert len(finding.columns) == 8


def test_folds_of_one_row_are_still_shuffled(table):
    rows = table.head(40).assign(y=lambda rows: 3 * rows.a + rows.b / 3)
    result, _ = run(rows, LinearRegression(), "a", cv=LeaveOneOut(), metric="mae")
    assert result.status == "flagged"


def test_counts_are_shuffled_as_observations():
    cells = pd.DataFrame({"a": [0, 0, 1, 1], "y": [0, 1, 0, 1], "n": [4000, 1000, 1000, 4000]})
    _, (finding,) = run(cells, lambda X: X.a * 0.5, "a", counts="n")
    assert finding.evidence["shuffled"]["value"] == pytest.approx(0.5, abs=0.02)


def test_a_suspect_that_an_earlier_finding_removed_still_fails(table):
    _, (finding,) = run(table, LogisticRegression(), "a", unavailable="a", checks=["leaky-feature"])
    assert finding.severity == "fail"


def test_a_suspect_outside_the_inputs_is_traced_to_its_carriers(table):
    table["scanner"] = np.where(table.b > 0, "new", "old")
    result, (finding,) = run(table, LogisticRegression(), "scanner", ignore="scanner")
    assert result.status == "inconclusive"
    assert "not an input" in result.reason
    assert finding.columns == ("scanner", "b")


def test_a_suspect_that_inputs_carry_only_together_does_not_pass(table):
    table["y"] = (table.a * table.b > 0) ^ (table.noise > 1)
    table["scanner"] = table.a * table.b > 0
    result, _ = run(table, lambda X: X.a * X.b, "scanner", ignore="scanner")
    assert result.status == "inconclusive"


def test_a_suspect_that_nothing_carries_passes_and_says_how(table):
    result, _ = run(table, LogisticRegression(), "noise", ignore="noise")
    assert result.status == "passed"
    assert "not an input" in result.reason


def test_bare_scores_cannot_be_masked(table):
    assert run(table, None, "a", scores="b")[0].status == "skipped"
