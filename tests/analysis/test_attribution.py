from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.ensemble import (
    GradientBoostingClassifier,
    HistGradientBoostingRegressor,
    RandomForestClassifier,
)
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from sklearn.svm import LinearSVC

import auditkit as ak


@pytest.fixture
def X():
    return pd.DataFrame(np.random.default_rng(0).normal(size=(120, 3)), columns=list("abc"))


def totals(values):
    return values.sum(axis=1).to_numpy() + values.attrs["base_value"]


def exact_shapley(function, X):
    """The definition: every order of the columns, from every row to every row."""
    ends, values = X.loc[X.index.repeat(len(X))].reset_index(drop=True), X * 0
    orders = list(permutations(X.columns))
    for order in orders:
        walked = pd.concat([X] * len(X), ignore_index=True)
        for name in order:
            before, walked[name] = np.array(function(walked)), ends[name]
            values[name] += (np.array(function(walked)) - before).reshape(len(X), -1).mean(axis=1)
    return values / len(orders)


@pytest.mark.parametrize("kind", ["int64", "category", "str"])
def test_native_categories_are_credited_to_the_right_column(kind):
    codes = pd.Series(np.arange(200) % 4)
    table = pd.DataFrame({"n": np.random.default_rng(0).normal(size=200), "c": codes.astype(kind)})
    model = HistGradientBoostingRegressor(categorical_features=["c"]).fit(table, 10 * (codes % 2))
    values = ak.attribute(model, table)
    assert values.abs().mean().to_dict() == pytest.approx({"n": 0, "c": 5}, abs=1e-3)
    assert totals(values) == pytest.approx(model.predict(table), abs=1e-9)


def test_a_pipeline_is_explained_by_its_input_columns(X):
    table = pd.DataFrame({"city": np.array(["Oslo", "Rome", "Lima"] * 40), "age": X.a})
    y = table.age + (table.city == "Rome") + X.b > 0.5
    encode = make_column_transformer((OneHotEncoder(), ["city"]), (StandardScaler(), ["age"]))
    model = make_pipeline(encode, LogisticRegression()).fit(table, y)
    values = ak.attribute(model, table.assign(y=y)[["y", "age", "city"]])
    assert values.columns.tolist() == ["city", "age"]
    assert (values.attrs["scale"], values.attrs["label"]) == ("probability", True)
    assert totals(values) == pytest.approx(model.predict_proba(table)[:, 1])

    odds = ak.attribute(model, table, log_odds=True)
    assert (odds.attrs["scale"], odds.attrs["method"]) == ("log odds", "additive")
    scaled = (table.age - table.age.mean()) / table.age.std(ddof=0)
    assert odds.age.to_numpy() == pytest.approx(model[-1].coef_[0, -1] * scaled)


def test_interactions_match_the_definition(X):
    def pairs(rows):
        return rows.a * rows.b + np.maximum(rows.b, rows.c)

    def triple(rows):
        return 1 / (1 + np.exp(-2 * rows.a - rows.b - rows.c))

    for function, tolerance in ((pairs, 1e-9), (triple, 0.02)):
        values = ak.attribute(function, X[:60])
        assert values.attrs["method"] == "permutation"
        assert (values - exact_shapley(function, X[:60])).abs().max().max() < tolerance


def test_forests_take_the_fast_explainer_and_match_the_definition(X):
    model = RandomForestClassifier(5, max_depth=4, random_state=0).fit(X, X.a * X.b > X.c)
    values = ak.attribute(model, X[:40])
    expected = exact_shapley(lambda rows: model.predict_proba(rows)[:, 1], X[:40])
    assert values.attrs["method"] == "tree"
    assert values.to_numpy() == pytest.approx(expected.to_numpy(), abs=1e-5)


@pytest.mark.parametrize("kind", [RandomForestClassifier, GradientBoostingClassifier])
@pytest.mark.parametrize("classes", [["no", "yes"], ["high", "low", "mid"]])
def test_any_class_of_any_output_shape_adds_up(X, kind, classes):
    y = np.array(classes)[(2 * X.a + X.b).round().astype(int) % len(classes)]
    model = kind(n_estimators=5, random_state=0).fit(X, y)
    for at, label in enumerate(classes):
        values = ak.attribute(model, X[:30], pos_label=label)
        assert totals(values) == pytest.approx(model.predict_proba(X[:30])[:, at], abs=1e-4)


def test_a_fast_explanation_that_does_not_add_up_is_discarded(X):
    model = HistGradientBoostingRegressor(max_iter=5).fit(X, X.a * X.b)
    model.predict = lambda rows, plain=model.predict: 2 * plain(rows)
    values = ak.attribute(model, X[:30])
    assert values.attrs["method"] != "tree"
    assert totals(values) == pytest.approx(model.predict(X[:30]))


def test_a_model_without_probabilities_is_explained_on_its_margin(X):
    model = LinearSVC().fit(X, X.a > X.b)
    values = ak.attribute(model, X)
    assert values.attrs["scale"] == "score"
    assert totals(values) == pytest.approx(model.decision_function(X))
    with pytest.raises(ak.InputError, match="not a probability"):
        ak.attribute(model, X, log_odds=True)


def test_a_model_that_overwrites_its_input_changes_nothing(X):
    array = X.to_numpy(copy=True)
    model = make_pipeline(StandardScaler(copy=False), LinearRegression()).fit(array + 0, 3 * X.a)
    values = ak.attribute(model, array)
    assert values["x0"].to_numpy() == pytest.approx(3 * (X.a - X.a.mean()))
    assert (array == X.to_numpy()).all()


def test_a_sample_keeps_the_index_of_its_rows(X):
    table = X.set_axis([f"row {at}" for at in X.index])
    values = ak.attribute(lambda rows: rows.a, table, rows=10)
    assert (len(values), values.attrs["rows_given"]) == (10, 120)
    assert totals(values) == pytest.approx(table.a[values.index])


def test_bad_input_names_the_fix(X):
    fitted = LogisticRegression().fit(X, X.a > 0)
    for model, data, options, message in [
        (LogisticRegression(), X, {}, "not fitted"),
        (fitted, X[["a", "b"]], {}, "'c'"),
        (fitted, X[:1], {}, "two rows"),
        (fitted, X, {"pos_label": "maybe"}, "the model's classes are"),
        (fitted, X, {"rows": 0}, "at least 2"),
        (lambda rows: rows.a, X, {"ignore": ["d"]}, "no column 'd'"),
    ]:
        with pytest.raises(ak.InputError, match=message):
            ak.attribute(model, data, **options)
