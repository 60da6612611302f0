"""The same rows give the same audit in any container."""

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import auditkit as ak

RNG = np.random.default_rng(0)
X = RNG.normal(size=(200, 3)) * (RNG.random((200, 3)) < 0.7)
Y = (X[:, 0] - X[:, 1] + RNG.normal(size=200) > 0).astype(int)


def frame(values):
    return pd.DataFrame(values, columns=["x0", "x1", "x2"])


def audit(contain):
    train = contain(X[:120]), Y[:120]
    model = LogisticRegression().fit(*train)
    return ak.audit((contain(X[120:]), Y[120:]), train=train, model=model, metric="roc_auc")


@pytest.fixture(scope="module")
def statuses():
    return {check.name: check.status for check in audit(frame).checks}


@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize(
    "contain",
    [np.array, sparse.csr_array, lambda x: pl.from_pandas(frame(x)), lambda x: pa.table(frame(x))],
    ids=["NumPy", "sparse", "polars", "Arrow"],
)
def test_containers(contain, statuses):
    report = audit(contain)
    scores = LogisticRegression().fit(X[:120], Y[:120]).decision_function(X[120:])
    assert report.headline.reported.value == pytest.approx(roc_auc_score(Y[120:], scores))
    assert {check.name: check.status for check in report.checks} == statuses
    assert "unavailable" not in report.exhibits["reliance"]
