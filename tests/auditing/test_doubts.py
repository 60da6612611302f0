"""What was cut, crashed or could not be settled never reads as a pass or a complete correction."""

from functools import cache

import numpy as np
import pandas as pd
import pytest
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.frozen import FrozenEstimator
from sklearn.neighbors import KNeighborsClassifier

import auditkit as ak
from auditkit.errors import CannotScore
from auditkit.evaluation.repairs.columns import DropColumns
from auditkit.report import words
from benchmarks.detection.world import FEATURES, population

NOT_NEEDED = ["slices", "scoring", "shortcuts", "covariate-shift", "label-shift"]


class Neighbours(KNeighborsClassifier):
    fits = 0

    def fit(self, X, y):
        Neighbours.fits += 1
        return super().fit(X, y)


def planted(flaws):
    """The keywords of an audit of a fitted model, or of cross-validation, with these flaws."""
    rng = np.random.default_rng(1)
    table, given = population(rng, 480), {"target": "y", "skip": NOT_NEEDED}
    if "entities" in flaws:
        patients = np.arange(480) // 8
        table = table.iloc[patients].reset_index(drop=True).assign(patient=patients)
        table[FEATURES] += 0.6 * rng.normal(size=(480, len(FEATURES)))
        given["entity"] = "patient"
    if "newcomers" in flaws:
        # Enough test rows are of new patients to be scored alone, but too few to show the price.
        table.iloc[-90:] = population(rng, 90).assign(patient=100 + np.arange(90))
    if "time" in flaws:
        table["day"], given["time"] = np.arange(480), "day"
    if "leak" in flaws:
        table["late"], given["unavailable"] = 2 * table["y"] + rng.normal(size=480), ["late"]
    table, model = table.sample(frac=1, random_state=1), Neighbours(7)
    if "folds" in flaws:
        return given | {"data": table, "model": model, "cv": 2}
    seen = table if "pooled" in flaws else table[:320]
    model.set_params(weights="distance")
    model.fit(seen.drop(columns=["y", "patient", "day"], errors="ignore"), seen["y"])
    return given | {"data": table[320:], "train": table[:320], "model": model}


@cache
def audited(flaws, most):
    """The report, and the fits that it took beyond those of the reported score."""
    given, Neighbours.fits = planted(flaws), 0
    return ak.audit(max_refits=most, **given), Neighbours.fits - given.get("cv", 0)


@pytest.mark.parametrize(
    "flaws",
    ["", "entities newcomers", "leak entities newcomers", "leak time", "time folds"],
)
def test_a_cap_never_passes_or_completes_what_a_free_audit_would_not(flaws):
    free, needed = audited(flaws, None)
    for most in range(needed + 1):
        report, fits = audited(flaws, most)
        assert fits <= most
        assert report.verdict != "pass" or free.verdict == "pass"
        if most >= needed or report.headline.correction.status in ("complete", "none-needed"):
            assert report.headline == free.headline
        if most >= needed:
            assert (report.verdict, report.checks) == (free.verdict, free.checks)


@pytest.mark.parametrize("flaws", ["", "pooled"])
def test_a_search_that_is_cut_stops_a_pass_only_where_it_is_required(flaws):
    report, _ = audited(flaws, 0)
    (search,) = (result for result in report.checks if result.name == "preprocessing-leak")
    assert (report.verdict, search.status) == ("pass", "inconclusive")
    assert "cut refits that preprocessing-leak asked for" in report.notes[0]
    strict = ak.audit(max_refits=0, require="preprocessing-leak", **planted(flaws))
    assert strict.verdict == "inconclusive"


def test_the_reader_is_told_which_check_the_cap_stopped(tmp_path):
    report, _ = audited("leak entities newcomers", 2)
    (overlap,) = (result for result in report.checks if result.name == "entity-overlap")
    assert (overlap.is_unmet, report.headline.correction.status) == (True, "partial")
    assert "max_refits" in overlap.reason
    report.save(tmp_path / "report.html")
    for text in (" ".join(str(report).split()), (tmp_path / "report.html").read_text("utf-8")):
        assert "may still flatter: entity-overlap could not be settled" in text
        assert "max_refits=2 cut refits that entity-overlap" in text


def test_a_cap_that_cuts_only_the_price_of_a_note_still_passes():
    @ak.check(stage="columns", about="data")
    def remark(evaluation):
        yield ak.Signal("x0 is strong.", "note", ("x0",), repair=DropColumns(("x0",)))

    report = ak.audit(max_refits=0, extra_checks=[remark], **planted("folds"))
    assert report.findings[0].price.method == "masking"
    assert (report.verdict, report.headline.correction.status) == ("pass", "none-needed")


@pytest.mark.parametrize("wrap", [FrozenEstimator, lambda model: model])
@pytest.mark.parametrize(("most", "verdict"), [(None, "fail"), (1, "inconclusive"), (9, "fail")])
def test_a_cap_does_not_hide_what_a_model_that_can_also_transform_saw(most, verdict, wrap):
    given = planted("")
    table = pd.concat([given["train"], given["data"]])
    model = wrap(LinearDiscriminantAnalysis().fit(table[FEATURES], table["y"]))
    given |= {"model": model, "require": "preprocessing-leak"}
    assert ak.audit(max_refits=most, **given).verdict == verdict


@pytest.mark.parametrize(
    ("saw_test", "most", "status"), [(False, 1, "passed"), (True, 2, "flagged")]
)
def test_a_model_that_can_also_transform_takes_no_more_fits_to_judge(saw_test, most, status):
    given = planted("")
    table = pd.concat([given["train"], given["data"]]) if saw_test else given["train"]
    given["model"] = LinearDiscriminantAnalysis().fit(table[FEATURES], table["y"])
    report = ak.audit(max_refits=most, **given)
    assert [c.status for c in report.checks if c.name == "preprocessing-leak"] == [status]


@pytest.mark.parametrize(
    ("stage", "error", "status"),
    [
        ("rows", ZeroDivisionError, "partial"),
        ("rows", CannotScore, "partial"),
        ("model", ZeroDivisionError, "complete"),
    ],
)
def test_a_check_that_could_have_repaired_and_did_not_run_leaves_a_doubt(stage, error, status):
    @ak.check(stage=stage)
    def broken(evaluation):
        raise error("no luck")

    correction = ak.audit(extra_checks=[broken], **planted("leak")).headline.correction
    assert correction.status == status
    assert [left.check for left in correction.unrepaired] == ["broken"] * (status == "partial")


def test_overlap_whose_price_is_unclear_leaves_a_doubt_without_any_cap():
    given = planted("leak entities newcomers")
    model = given["model"]
    given["model"] = lambda X: model.predict_proba(X)[:, 1]
    report = ak.audit(**given)
    assert [left.check for left in report.headline.correction.unrepaired] == ["entity-overlap"]
    assert "entity-overlap could not be settled" in " ".join(words.caveats(report))
