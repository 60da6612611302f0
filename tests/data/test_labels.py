import numpy as np
import pandas as pd
import pytest

from auditkit import InputError
from auditkit.data.labels import distinct_labels, infer_labels


@pytest.mark.parametrize(
    ("values", "options", "task", "classes"),
    [
        ([1, 0, 1], {}, "binary", (0, 1)),
        (["Yes", "no"], {}, "binary", ("no", "Yes")),
        ([1, -1], {}, "binary", (-1, 1)),
        ([0, 0], {}, "binary", (0, 1)),
        ([1.0, 2.0], {"pos_label": "1"}, "binary", (2.0, 1.0)),
        (["a", "b", "b"], {"may_choose_positive": True}, "binary", ("b", "a")),
        (["a", "a"], {"model_classes": ["b", "a"]}, "binary", ("b", "a")),
        ([10, 2, 1], {}, "multiclass", (1, 2, 10)),
        ([10, 2, 1], {"task": "regression"}, "regression", ()),
        ([0.5, 1, 2], {}, "regression", ()),
        (range(16), {}, "regression", ()),
    ],
)
def test_inference(values, options, task, classes):
    labels = infer_labels(values, **options)
    assert (labels.task, labels.classes) == (task, classes)
    np.testing.assert_array_equal(labels.decode(labels.encode(values)), values)


@pytest.mark.parametrize(
    ("values", "options", "message"),
    [
        ([], {}, "no labels"),
        ([1, None], {}, "missing, the first at position 1"),
        ([[1], [0]], {}, "containers"),
        ([1, 2], {}, "pos_label"),
        (["fraud", "ok"], {"pos_label": "frad"}, "Did you mean 'fraud'"),
        (["a", "b", "c"], {"pos_label": "a"}, "two classes"),
        (["a", "c"], {"model_classes": ["a", "b"]}, "'c'"),
        ([f"id{n}" for n in range(300)], {}, "identifier"),
    ],
)
def test_refusals(values, options, message):
    with pytest.raises(InputError, match=message):
        infer_labels(values, **options)


def test_classes_are_sorted_by_value_and_not_by_spelling():
    bands = pd.cut([12, 3, 7], [0, 5, 10, 20])
    assert infer_labels(bands).classes == tuple(bands.categories)


def test_classes_that_cannot_be_compared_still_have_one_order():
    mixed = [pd.Timestamp("2024-01-01"), 3, "none"]
    assert infer_labels(mixed).classes == infer_labels(mixed[::-1]).classes


@pytest.mark.parametrize("dtype", ["bool", "boolean", "int8", "uint64", "Int32", "float64"])
def test_zeros_and_ones_of_any_type_are_encoded_as_wide_integers(dtype):
    values = pd.Series([1, 0, 1]).astype(dtype)
    encoded = infer_labels(values).encode(values)
    assert (encoded.dtype, encoded.tolist()) == (np.int64, [1, 0, 1])
    assert infer_labels(values, pos_label=0).encode(values).tolist() == [0, 1, 0]


@pytest.mark.parametrize("stray", [2, 2**63, 2**64 - 1])
def test_an_unsigned_label_outside_the_classes_is_refused(stray):
    with pytest.raises(InputError, match=str(stray)):
        infer_labels([0, 1]).encode(np.array([0, stray], dtype=np.uint64))


@pytest.mark.parametrize("dtype", [bool, "int8", "uint64", float, "Int64", "category", object])
@pytest.mark.parametrize("values", [[0, 1, 0], [1, 1, 0], [1], [2, 0], [2, 0, 1], [127, 126], []])
def test_distinct_labels_keep_their_order_and_type(values, dtype):
    series = pd.Series(values, dtype=dtype)
    assert repr(distinct_labels(series)) == repr([*dict.fromkeys(series.tolist())])
