"""What an audit holds while the user's model is being fitted, which is when memory peaks."""

import tracemalloc

import pandas as pd
from sklearn.linear_model import RidgeClassifier

import auditkit as ak
from benchmarks.speed.tables import clean_table, held_out


def test_a_refit_sees_one_copy_of_the_table_and_one_of_its_own_rows():
    table, held = clean_table(20_000, 30), []
    train, test = held_out(table)

    def fit(X, y):
        held.append(tracemalloc.get_traced_memory()[0] / table.memory_usage().sum())
        return RidgeClassifier().fit(X, y)

    given = {"target": "y", "fit": fit, "checks": "leaky-feature", "unavailable": ["x0"]}
    ak.audit(test[:100], train=train[:200], **given)  # Imports would count too.
    held.clear()
    tracemalloc.start()
    try:
        ak.audit(test, train=train, **given)
    finally:
        tracemalloc.stop()
    assert len(held) == 2
    # Before version 3, pandas copies a table to select its columns.
    assert 1.8 < min(held) <= max(held) < 2.5 + pd.__version__.startswith("2.")
