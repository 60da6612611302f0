import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.neighbors import NearestNeighbors

import auditkit as ak
from auditkit.analysis.copies.neighbours import nearest

NOON = pd.Timestamp("2024-03-01 12:00", tz="UTC")


def pairs(found):
    return list(zip(found["test_row"], found["train_row"], strict=True))


@pytest.mark.parametrize(
    ("train", "test", "expected"),
    [
        pytest.param(
            {"a": [np.nan], "b": ["x"]}, {"a": [None, 2], "b": ["x", "x"]}, [(0, 0)], id="missing"
        ),
        pytest.param(
            {"a": [4], "b": ["x"]},
            {"b": pd.Categorical(["x", "y"]), "a": [4.0, np.nan]},
            [(0, 0)],
            id="storage",
        ),
        pytest.param(
            {"at": [NOON]},
            {
                "at": [
                    NOON.tz_localize(None).tz_localize("Asia/Tokyo"),
                    NOON.tz_convert("Asia/Tokyo"),
                ]
            },
            [(1, 0)],
            id="time zone",
        ),
        pytest.param(
            {"v": [{"p": 1, "q": 2}]}, {"v": [{"q": 2, "p": 1}, [1, 2]]}, [(0, 0)], id="unhashable"
        ),
        pytest.param({"v": [1, "a"]}, {"v": ["1", "a"]}, [(1, 1)], id="number and text"),
        pytest.param({"v": [2**60]}, {"v": [2**60 + 1, 2**60]}, [(1, 0)], id="large integers"),
    ],
)
def test_compares_values_not_their_storage(train, test, expected):
    assert pairs(ak.find_duplicates(pd.DataFrame(train), pd.DataFrame(test))) == expected


def test_reports_positions_whatever_the_index():
    train, test = (pd.DataFrame({"v": values}, index=[0, 0]) for values in ([5, 6], [6, 7]))
    assert pairs(ak.find_duplicates(train, test)) == [(0, 1)]


def test_a_row_key_hides_no_copy_unless_it_is_asked_for():
    train, test = pd.DataFrame({"id": [1], "v": [3.71]}), pd.DataFrame({"id": [9], "v": [3.71]})
    found = ak.find_duplicates(train, test)
    assert (pairs(found), found.attrs["columns"]) == ([(0, 0)], ["v"])
    assert ak.find_duplicates(train, test, columns=["id", "v"]).empty


@pytest.mark.parametrize(
    ("values", "is_key"),
    [
        (range(100, 160), True),
        ([f"A-{at}" for at in range(60)], True),
        ([f"review number {at}" for at in range(60)], False),
        (range(0, 60_000, 1000), False),
    ],
)
def test_an_unnamed_key_is_told_from_a_feature(values, is_key):
    table = pd.DataFrame({"a": values, "b": 1})
    assert len(ak.find_duplicates(table[:40], table[40:])) == (20 if is_key else 0)


def test_files_keep_their_identifiers(tmp_path):
    (tmp_path / "train.csv").write_text("code,region\n007,NA\n")
    (tmp_path / "test.csv").write_text("code,region\n7,NA\n007,None\n007,NA\n")
    assert pairs(ak.find_duplicates(tmp_path / "train.csv", tmp_path / "test.csv")) == [(2, 0)]


@pytest.mark.parametrize(
    ("test", "options", "message"),
    [
        (pd.DataFrame([[1, 2]], columns=["v", "v"]), {}, "'v'"),
        (pd.DataFrame({"w": [1]}), {}, "no column to compare"),
        (pd.DataFrame({"v": [1]}), {"columns": ["V"]}, "Did you mean 'v'"),
    ],
)
def test_refuses_what_cannot_be_compared(test, options, message):
    with pytest.raises(ak.InputError, match=message):
        ak.find_duplicates(pd.DataFrame({"v": [1]}), test, **options)


CELLS = st.lists(st.tuples(*[st.sampled_from([0, 1, "a", None])] * 3), min_size=1, max_size=25)


@given(CELLS, CELLS, st.booleans())
def test_exact_matches_are_those_of_a_plain_search(train, test, near):
    found = ak.find_duplicates(*(pd.DataFrame(t, dtype=object) for t in (train, test)), near=near)
    expected = [(at, train.index(row)) for at, row in enumerate(test) if row in train]
    assert pairs(found[found["kind"] == "exact"]) == expected


@pytest.mark.parametrize("rows", [300, 4000])
def test_finds_jittered_and_rounded_copies_and_no_strangers(rows):
    rng = np.random.default_rng(0)
    train, test = (pd.DataFrame(rng.normal(size=(n, 10))) for n in (rows, 200))
    test.iloc[:20] = train.iloc[:20] + rng.normal(scale=0.02, size=(20, 10))
    test.iloc[20:40] = train.iloc[20:40].round(1)
    test.iloc[40] = train.iloc[40]
    found = ak.find_duplicates(
        train * 10.0 ** np.arange(10), test * 10.0 ** np.arange(10), near=True
    )
    assert pairs(found) == [(at, at) for at in range(41)]
    assert list(found["kind"]) == ["near"] * 40 + ["exact"]
    assert found["similarity"][:40].between(0.8, 1, inclusive="neither").all()


def test_neighbours_are_those_of_scikit_learn():
    points = np.random.default_rng(0).normal(size=(700, 5))
    distances, positions = NearestNeighbors(n_neighbors=7).fit(points).kneighbors()
    found, apart = nearest(points, 7, np.random.default_rng(0))
    np.testing.assert_array_equal(found, positions)
    np.testing.assert_allclose(apart, distances)
