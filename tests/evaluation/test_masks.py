import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from auditkit.evaluation.masks import Borrowed, ConditionalMean, Constant


def odd_table(rows):
    at = np.arange(rows)
    return pd.DataFrame(
        {
            "whole": at.astype("int8"),
            "single": (at / 3).astype("float32"),
            "nullable": pd.array([None if i % 3 else i for i in at], dtype="Int64"),
            "switch": at % 2 == 0,
            "text": [None if i % 4 == 0 else "ab"[i % 2] for i in at],
            "objects": pd.Series(["ab"[i % 2] for i in at], dtype=object),
            "grade": pd.Categorical.from_codes(at % 2, ["low", "high", "unused"], ordered=True),
            "dates": pd.date_range("2020-01-01", periods=rows, tz="Asia/Tokyo"),
            "lists": pd.Series([[i % 2] for i in at], dtype=object),
            "mixed": pd.Series([[1, "a", None][i % 3] for i in at], dtype=object),
            "extreme": np.where(at % 3, np.inf, 1e308 * (-1.0) ** at),
            "empty": np.nan,
            "constant": 7,
        }
    )


@pytest.mark.filterwarnings("error")
@settings(max_examples=15)
@given(st.integers(1, 40), st.sets(st.sampled_from(list(odd_table(1))), min_size=1))
def test_masks_keep_dtypes_and_other_columns(rows, chosen):
    table, columns = odd_table(rows), tuple(sorted(chosen))
    inputs = table.iloc[::-2]
    backwards = Borrowed(table[list(columns)], np.arange(rows)[::-1])
    for mask in (Constant(columns), ConditionalMean(columns), backwards):
        masked = mask(inputs, table)
        assert masked.dtypes.equals(inputs.dtypes)
        assert masked.drop(columns=list(columns)).equals(inputs.drop(columns=list(columns)))
    assert table.equals(odd_table(rows))


def test_constant_is_the_background_median_or_mode():
    background = pd.DataFrame({"n": [1, 2, 90, np.nan], "c": ["a", "b", "b", None]})
    masked = Constant(("n", "c"))(pd.DataFrame({"n": [5.0], "c": ["z"]}), background)
    assert masked.to_dict("list") == {"n": [2], "c": ["b"]}


def test_conditional_mean_recovers_what_other_columns_know():
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.normal(size=2000), "kind": rng.choice(["p", "q"], 2000)})
    mean = abs(table.x) + 2 * (table.kind == "q")
    table["sum"] = mean + rng.normal(size=2000)
    table["sign"] = np.where(table.x > 0, "up", "down")
    masked = ConditionalMean(("sum", "sign"))(table[1500:], table[:1500])
    assert (masked["sum"] - mean[1500:]).std() < 0.15
    assert (masked.sign == table.sign[1500:]).mean() > 0.95


def test_rows_that_were_learnt_from_do_not_recall_their_own_values():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(300, 30))).add_prefix("x")
    own = rng.normal(size=300)
    masked = ConditionalMean(("secret",))(*[table.assign(secret=3 * table.x0 + own)] * 2)
    assert abs(np.corrcoef(masked.secret - 3 * table.x0, own)[0, 1]) < 0.15
