"""`max_refits`: what it cuts is priced by masking, or not at all."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import auditkit as ak
from auditkit.evaluation.repairs.columns import DropColumns
from benchmarks.detection.world import population

rng = np.random.default_rng(0)
TABLE = population(rng, 300)
TABLE = TABLE.assign(**{name: 2 * TABLE["y"] + rng.normal(size=300) for name in "ab"})


@ak.check(stage="columns", about="data")
def leaks(evaluation):
    for name in "ab":
        yield ak.Signal(f"{name} leaks.", "rule", (name,), repair=DropColumns((name,)))


def audited(**settings):
    """A report on three folds, and the number of fits that it took."""
    fits = []

    def fit(X, y):
        fits.append(len(y))
        return LogisticRegression().fit(X, y)

    report = ak.audit(
        TABLE, target="y", fit=fit, cv=3, checks="leaks", extra_checks=[leaks], **settings
    )
    return report, len(fits)


@pytest.mark.parametrize(
    ("most", "methods"),
    [(0, ["masking", "masking"]), (5, ["refit", "masking"]), (6, ["refit", "refit"])],
)
def test_refits_stop_at_the_cap_and_the_report_says_so(most, methods):
    report, fits = audited(max_refits=most)
    assert fits == 3 + 3 * methods.count("refit")
    assert [finding.price.method for finding in report.findings] == methods
    assert [step.method for step in report.headline.correction.steps] == methods
    assert report.headline.corrected == report.findings[-1].price.without
    assert any("max_refits" in note for note in report.notes) == ("masking" in methods)


def test_threads_do_not_change_what_is_cut():
    one, three = (audited(max_refits=4, n_jobs=jobs)[0] for jobs in (1, 3))
    assert one.to_dict() | {"provenance": None} == three.to_dict() | {"provenance": None}


def test_a_negative_cap_is_refused():
    with pytest.raises(ak.InputError, match="max_refits"):
        audited(max_refits=-1)
