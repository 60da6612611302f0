"""A flaw in a few rows, which the sample misses, must not pass."""

import numpy as np
import pandas as pd
import pytest

import auditkit as ak

SCORED = {"target": "y", "scores": "score", "split": "split", "max_rows": 1000}


@pytest.fixture(scope="module")
def table():
    """8,000 train rows and then 4,000 test rows, in the order of their days."""
    rng, n = np.random.default_rng(0), 12_000
    rows = pd.DataFrame(rng.normal(size=(n, 3)), columns=list("abc"))
    rows["y"] = (rows["a"] + 2 * rng.normal(size=n) > 0).astype(int)
    rows["score"] = 1 / (1 + np.exp(-rows["a"]))
    rows["day"] = pd.date_range("2000-01-01", periods=n)
    return rows.assign(split=np.where(rows.index < 8000, "train", "test"))


def outcome(name, data, **asked):
    """How the check ended, and all that it said."""
    report = ak.audit(data, checks=[name], **asked)
    found = next(check for check in report.checks if check.name == name)
    return found.status, " ".join([found.reason or "", *(f.title for f in report.findings)])


@pytest.mark.parametrize("split", ["split", None])
@pytest.mark.parametrize(
    ("declared", "most", "status"),
    [({}, 1000, "inconclusive"), ({}, None, "passed"), ({"scope": "sample"}, 1000, "passed")],
)
def test_a_check_passes_on_a_sample_only_if_it_says_so(table, cut, split, declared, most, status):
    @ak.check(about="data", tests=False, **declared)
    def plausible(evaluation):
        yield ak.Signal("Counted.", "proof" if evaluation.table["a"].max() > 9 else "clear")

    asked = SCORED | {"split": split, "max_rows": most, "extra_checks": [plausible]}
    ended, said = outcome("plausible", cut(table), **asked)
    assert ended == status
    assert ("needs every row" in said) == (status == "inconclusive")
    assert outcome("plausible", cut(table.assign(a=10)), **asked)[0] == "flagged"


def test_a_scope_that_cannot_be_kept_is_refused():
    with pytest.raises(ak.InputError, match=r"no scope 'sampled'.*'sample'"):
        ak.check(scope="sampled")
    with pytest.raises(ak.InputError, match="needs stage='model'"):
        ak.check(stage="rows", scope="labels")
