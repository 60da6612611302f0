import numpy as np
import pandas as pd
import pytest
import sklearn
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csr_matrix
from sklearn.model_selection import GridSearchCV, KFold, cross_val_score
from sklearn.neighbors import KNeighborsClassifier

import auditkit as ak
from auditkit.analysis.splitting import deployment_splits
from auditkit.data.roles import Roles
from auditkit.evaluation.splits import deal_groups


@pytest.fixture
def visits():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(600, 6)), columns=list("abcdef"))
    days = pd.Timestamp("2024-01-01") + pd.to_timedelta(rng.integers(200, size=600), unit="D")
    return table.assign(patient=rng.integers(150, size=600), day=days)


def shared(values, splits):
    values = np.asarray(values)
    return sum(np.intersect1d(values[train], values[test]).size for train, test in splits)


@pytest.mark.parametrize("way", ["name", "array", "groups"])
def test_tests_every_row_once_with_entities_whole_and_classes_even(visits, way):
    y = np.arange(600) % 10 == 0
    entity = {"name": "patient", "array": visits["patient"].to_numpy()}.get(way)
    groups = visits["patient"] if way == "groups" else None
    splits = list(ak.LeakFreeSplit(entity=entity).split(visits, y, groups))
    assert sorted(np.concatenate([test for _, test in splits])) == list(range(600))
    assert shared(visits["patient"], splits) == 0
    assert all(abs(y[test].sum() - 12) <= 2 and abs(len(test) - 120) <= 10 for _, test in splits)


def test_missing_entities_are_not_one_entity(visits):
    splits = ak.LeakFreeSplit(entity=[None] * 600).split(visits)
    assert all(abs(len(test) - 120) <= 2 for _, test in splits)


@pytest.mark.parametrize("layout", [np.asarray, pd.DataFrame, csr_matrix])
def test_copies_no_longer_lift_a_score_on_noise(layout):
    rng = np.random.default_rng(0)
    X, y = rng.normal(size=(200, 8)), np.tile(rng.integers(2, size=200), 3)
    X, model = layout(np.vstack([X, X, X + rng.normal(0, 0.02, X.shape)])), KNeighborsClassifier(1)
    assert cross_val_score(model, X, y, cv=KFold(shuffle=True, random_state=0)).mean() > 0.95
    assert cross_val_score(model, X, y, cv=ak.LeakFreeSplit()).mean() < 0.6


@pytest.mark.parametrize("routing", [False, True])
def test_works_in_a_grid_search(visits, routing):
    X, y = visits[list("abc")], visits["a"] > 0
    search = GridSearchCV(KNeighborsClassifier(), {"n_neighbors": [9, 390]}, cv=ak.LeakFreeSplit(3))
    with sklearn.config_context(enable_metadata_routing=routing):
        search.fit(X, y, groups=visits["patient"])
    assert search.best_params_ == {"n_neighbors": 9}


@pytest.mark.parametrize(("gap", "days"), [(None, 1), (0, 1), (7, 8), ("36h", 2)])
def test_splits_forward_with_a_gap(visits, gap, days):
    splits = list(ak.LeakFreeSplit(4, time="day", gap=gap).split(visits))
    day = visits["day"]
    assert len(splits) == 4
    assert all((day[test].min() - day[train].max()).days >= days for train, test in splits)
    assert sum(len(test) for _, test in splits) == pytest.approx(300, abs=10)


def test_a_panel_is_split_by_both_entity_and_time(visits):
    shop = visits["patient"] % 9
    splits = list(ak.LeakFreeSplit(entity=shop, time="day").split(visits))
    assert shared(shop, splits) == 0
    for train, test in splits:
        assert visits["day"][train].max() < visits["day"][test].min()
        assert len(train) > 150


def test_says_so_when_chance_copies_chain_all_entities():
    table = pd.DataFrame({"patient": np.arange(100) // 4, "smokes": np.arange(100) % 2})
    with pytest.warns(UserWarning, match="lets exact and near copies cross"):
        splits = list(ak.LeakFreeSplit(entity="patient").split(table))
    assert shared(table["patient"], splits) == 0


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_splits": 1}, "at least 2"),
        ({"entity": "patent"}, "Did you mean 'patient'"),
        ({"entity": [1, 2]}, "600 rows"),
        ({"entity": [0, 1] * 300}, "2 groups"),
        ({"time": [0, 1] * 300}, "too few times"),
        ({"time": ["soon"] * 600}, "not numbers or dates"),
        ({"time": "day", "gap": "a while"}, "The gap is"),
        ({"time": "a", "gap": "7D"}, "The gap is"),
        ({"gap": 3}, "Pass time="),
    ],
)
def test_bad_input_is_named(visits, options, message):
    with pytest.raises(ak.InputError, match=message):
        list(ak.LeakFreeSplit(**options).split(visits))


def test_deployment_separates_only_what_is_declared(visits):
    def splits(deployment):
        roles = Roles(entity="patient", time="day", deployment=deployment)
        return deployment_splits(visits, np.zeros(600), roles, list("abcdef"), 0)

    assert (
        shared(visits["patient"], splits("new-entities"))
        == shared(visits["day"], splits("future"))
        == 0
    )
    assert shared(visits["patient"], splits("future")) > 0


@given(st.lists(st.tuples(st.integers(0, 15), st.integers(0, 3)), min_size=1), st.integers(1, 6))
def test_dealing_keeps_groups_whole_and_no_fold_needlessly_empty(rows, n_folds):
    groups, classes = np.array(rows).T
    folds = deal_groups(groups, classes, n_folds, np.random.default_rng(0))
    assert len(set(zip(groups, folds, strict=True))) == len(set(groups))
    assert len(set(folds)) == min(n_folds, len(set(groups)))
