"""Arrays in the other byte order, as from FITS or netCDF files, give the same results."""

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression

import auditkit as ak

ROWS = 1200


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(0)
    x, patient = rng.normal(size=ROWS), np.arange(ROWS) // 3
    y, guess = (np.digitize(each, [-0.6, 0.6]) for each in (x + rng.normal(size=ROWS), x))
    return pd.DataFrame({"x": x, "y": y, "guess": guess, "patient": patient, "site": patient % 2})


def swapped(table):
    return table.astype({name: dtype.newbyteorder() for name, dtype in table.dtypes.items()})


def audit_of_predictions(table):
    return ak.audit(table, target="y", predictions="guess", entity="patient", subgroups="site")


def audit_of_a_pair(table):
    return ak.audit((table["x"].to_frame(), table["y"].to_numpy()), model=LogisticRegression())


def estimate(table):
    return ak.estimate(table["y"], table["guess"], metric="f1", entity=table["patient"].to_numpy())


def splits(table):
    folds = ak.LeakFreeSplit(columns=[]).split(table["x"], table["y"], table["patient"])
    return [test.tolist() for _, test in folds]


@pytest.mark.parametrize("work", [audit_of_predictions, audit_of_a_pair, estimate, splits])
def test_tables_and_arrays(table, work):
    assert str(work(swapped(table))) == str(work(table))


def test_the_labels_that_a_model_returns(table):
    def audited(dtype):
        def model(X):
            return (X["x"].to_numpy() > 0).astype(dtype)

        return str(ak.audit((table[["x"]], table["y"] // 2), model=model, checks=["no-skill"]))

    assert audited(np.dtype(int).newbyteorder()) == audited(int)


def test_a_dask_table_that_streams(table):
    parts = pytest.importorskip("dask.dataframe").from_pandas(table, npartitions=2)
    found, expected = (
        ak.slice_metrics(each, target="y", predictions="guess", by="site", max_rows=1000)
        for each in (parts.map_partitions(swapped), parts)
    )
    pd.testing.assert_frame_equal(found, expected)
