import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import auditkit as ak


def population(rows=4000, seed=0):
    """`a` and `b` correlate at 0.6, and the target is 2a + b with noise of variance 1."""
    rng = np.random.default_rng(seed)
    a, own, unused, noise = rng.normal(size=(4, rows))
    b = 0.6 * a + 0.8 * own
    return pd.DataFrame({"a": a, "b": b, "unused": unused, "y": 2 * a + b + noise})


def truth(X):
    return 2 * X.a + X.b


@pytest.mark.parametrize(
    ("how", "keep", "added_error"),
    [
        ("conditional", False, 4 * 0.64),
        ("refit", False, 4 * 0.64),
        ("constant", False, 4),
        ("permutation", False, 8),
        ("conditional", True, 0.64),
        ("refit", True, 0.64),
        ("constant", True, 1),
        ("permutation", True, 2),
    ],
)
def test_drops_match_the_closed_form(how, keep, added_error):
    options = {"target": "y", "train": population(seed=1), "metric": "mse", "groups": ["a"]}
    (line,) = ak.ablate(
        LinearRegression(), population(), how=how, keep=keep, **options
    ).itertuples()
    assert line.drop == pytest.approx(added_error, rel=0.1)
    assert line.value == pytest.approx(1 + added_error, rel=0.1)
    assert line.low < line.drop < line.high


def test_intervals_cover_the_true_drop():
    options = {"target": "y", "metric": "mse", "groups": "b", "how": "permutation"}
    tables = (ak.ablate(truth, population(300, seed), seed=seed, **options) for seed in range(40))
    assert sum(table.low[0] < 2 < table.high[0] for table in tables) >= 35


@pytest.mark.parametrize("how", ["conditional", "permutation", "constant"])
def test_a_column_that_is_not_read_costs_exactly_nothing(how):
    table = ak.ablate(truth, population(300), target="y", how=how, metric="r2")
    assert table.group.tolist() == ["a", "b", "unused"]
    assert table.loc[2, ["drop", "low", "high"]].tolist() == [0, 0, 0]
    assert table.value[2] == table.attrs["baseline"]


def test_refit_agrees_with_scikit_learn_through_a_pipeline():
    table = population(1000).assign(y=lambda rows: rows.y > 0)
    table["unused"] = pd.Categorical(np.where(table.unused > 0, "p", "q"))
    train, test, untouched = table[:600], table[600:], table.copy()
    encode = make_column_transformer((OneHotEncoder(), ["unused"]), remainder="passthrough")

    def fitted(*hidden):
        return make_pipeline(encode, LogisticRegression(tol=1e-9)).fit(
            train.drop(columns=["y", *hidden]), train.y
        )

    expected = roc_auc_score(test.y, fitted("a").predict_proba(test)[:, 1])
    options = {"target": "y", "train": train, "how": "refit", "metric": "roc_auc"}
    found = ak.ablate(fitted(), test, groups={"first": "a"}, **options)
    assert found.set_index("group").value["first"] == pytest.approx(expected, abs=1e-3)
    assert table.equals(untouched)


def test_columns_that_say_the_same_are_hidden_together():
    table = population(600)
    grade = np.digitize(table.unused, [-1, 0, 1])
    table = table.assign(twin=-np.exp(table.a), unused=np.array(list("cadb"))[grade], code=grade)
    found = ak.ablate(truth, table, target="y", metric="r2")
    assert found["columns"].tolist() == [("a", "twin"), ("b",), ("unused", "code")]
    assert found.group[0] == "a + twin"


def test_shuffling_within_sites_spares_what_only_marks_the_site():
    table = population(600).assign(
        site=lambda rows: np.sign(rows.a), a=lambda rows: np.sign(rows.a)
    )
    options = {"target": "y", "how": "permutation", "groups": ["a", "b"], "metric": "r2"}
    across, within = (
        ak.ablate(truth, table, within=site, **options).set_index("group")["drop"]
        for site in (None, "site")
    )
    assert within["a"] == 0 < within["b"] < across["a"]


def test_arrays_and_repeatability():
    table = population(300)
    X, y = table.drop(columns="y").to_numpy(), table.y.to_numpy()
    model = LinearRegression().fit(X, y)
    first, second = (
        ak.ablate(model, (X, y), groups=["x0", ["x1", "x2"]], how="permutation") for _ in "12"
    )
    assert first.equals(second)
    assert first.group.tolist() == ["x0", "x1 + x2"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"how": "permute"}, "Did you mean 'permutation'"),
        ({"groups": ["unusde"]}, "Did you mean 'unused'"),
        ({"groups": ["y"]}, "which the model is not given"),
        ({"groups": {"none": []}}, "is empty"),
        ({"how": "refit"}, "needs train rows"),
        ({"within": "a"}, "Pass how='permutation'"),
        ({"within": "site", "how": "permutation"}, "no column 'site'"),
    ],
)
def test_bad_input_names_the_fix(options, message):
    with pytest.raises(ak.InputError, match=message):
        ak.ablate(truth, population(50), target="y", **options)
