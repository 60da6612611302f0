"""Past a limit comes a refusal that names it, before any model is fitted."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import auditkit as ak

ROWS = 600
RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {"y": np.arange(ROWS) % 2, "price": RNG.random(ROWS), "id": [f"p{at}" for at in range(ROWS)]}
)


def never(X, y):
    pytest.fail("a model was fitted")


@pytest.mark.parametrize(
    ("table", "settings", "message"),
    [
        (TABLE, {"subgroups": "id"}, "600 levels, over the limit of 500.*entity="),
        (TABLE[:200], {"subgroups": "id"}, "200 of 200 rows a level of their own.*entity="),
        (TABLE, {"confounders": "id"}, "600 of 600 rows a level of their own.*entity="),
        (TABLE, {"target": "id"}, "limit of 200 classes.*identifier"),
        (TABLE, {"target": "price", "task": "multiclass"}, "limit of 200.*task='regression'"),
        (TABLE[:150], {"target": "price", "task": "multiclass"}, "task='regression'"),
        (TABLE, {"target": "price", "pos_label": 1}, "limit of 200.*no pos_label"),
        (TABLE[:150], {"target": "price", "pos_label": 1}, "task='regression'"),
        (TABLE.assign(n=10**6), {"counts": "n"}, "limit of 5,000,000"),
    ],
)
def test_a_table(table, settings, message):
    with pytest.raises(ak.InputError, match=message):
        ak.audit(table, fit=never, **{"target": "y", **settings})


@pytest.mark.parametrize(
    ("matrix", "message"),
    [
        (np.zeros((2, 20_001)), "limit of 20,000"),
        (sparse.csr_array((2, 2**20)), "limit of 20,000 columns.*text="),
        (sparse.csr_array((100_000, 10_000)), "100,000,000 cells.*text="),
    ],
)
def test_a_matrix(matrix, message):
    with pytest.raises(ak.InputError, match=message):
        ak.audit((matrix, np.arange(matrix.shape[0]) % 2), fit=never)


def test_many_sites_of_several_rows_are_a_confounder():
    table = pd.concat([TABLE] * 4).assign(score=RNG.random(4 * ROWS))
    checks = ["confounder-shortcut"]
    report = ak.audit(table, target="y", scores="score", confounders="id", checks=checks)
    assert "errored" not in {check.status for check in report.checks}
