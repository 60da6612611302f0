import datetime

import numpy as np
import pandas as pd
import pytest

import auditkit as ak
from auditkit.report.diffing import changes
from auditkit.report.gate import failures
from auditkit.stats.results import Estimate


@pytest.fixture(scope="module")
def table():
    """Recall is 0.9 in group a and 0.5 in group b, by construction."""
    hits = np.r_[np.arange(400) < 360, np.arange(400) < 200]
    positives = pd.DataFrame(
        {"y": 1, "p": np.where(hits, 0.9, 0.3), "g": np.repeat(["a", "b"], 400)}
    )
    return pd.concat([positives, positives.assign(y=0, p=0.1)], ignore_index=True)


def run(table, **settings):
    return ak.audit(table, target="y", scores="p", **{"checks": ["no-skill"], **settings})


@ak.check(about="data")
def alarm(evaluation, *, basis="rule"):
    """Does it ring?"""
    yield ak.Signal("It rings.", basis, ("g", "p"), advice="Stop it.")


@ak.check()
def crash(evaluation):
    """Does it crash?"""
    yield 1 / 0


@pytest.mark.parametrize(
    ("requirement", "verdict"),
    [
        ("recall >= 0.6", "pass"),
        ("recall >= 0.69", "inconclusive"),
        ("recall at least 0.8", "fail"),
        ("recall >= 0.4 in every subgroup", "pass"),
        ("recall >= 0.6 in every subgroup", "fail"),
        ("false_negative_rate <= 0.6 in every g", "pass"),
        ("false_negative_rate <= 0.2 in every g", "fail"),
    ],
)
def test_requirements_are_judged_on_the_interval(table, requirement, verdict):
    assert run(table, subgroups="g", requirements=requirement).verdict == verdict


def test_the_reference_model_cannot_meet_a_requirement(table):
    report = ak.audit(table[::8], target="y", requirements="recall >= 0.1", checks="no-skill")
    assert report.verdict == "inconclusive"


def test_a_waived_finding_stays_visible_and_stops_counting(table):
    waiver = {"check": "alarm", "reason": "Known.", "expires": datetime.date(2999, 1, 1)}
    report = run(table, extra_checks=[alarm], waivers=[waiver])
    assert report.verdict == "pass"
    assert [f.waiver.reason for f in report.findings if f.check == "alarm"] == ["Known."]


@pytest.mark.parametrize(
    ("extra", "remark"),
    [({"expires": "2001-01-01"}, "expired on 2001-01-01"), ({"columns": ["g"]}, "is unused")],
)
def test_an_expired_or_narrower_waiver_covers_nothing_and_is_reported(table, extra, remark):
    report = run(table, extra_checks=[alarm], waivers=[{"check": "alarm", "reason": "x", **extra}])
    assert report.verdict == "warn"
    assert any(remark in note for note in report.notes)


def test_a_tolerated_warning_does_not_hide_a_crash_or_a_required_check(table):
    assert not failures(run(table, extra_checks=[alarm]), "fail")
    for settings in (
        {"extra_checks": [alarm, crash]},
        {"extra_checks": [alarm], "require": "entity-overlap"},
    ):
        report = run(table, **settings)
        assert report.verdict == "warn"
        with pytest.raises(AssertionError, match=r"ERRORED crash|SKIPPED entity-overlap"):
            report.assert_passed(fail_on="fail")


def test_configuration_sets_checks_and_keywords_override_it(table, tmp_path):
    config = tmp_path / "pyproject.toml"
    config.write_text(
        '[tool.auditkit]\nmetric = "f1"\nseed = 3\n'
        '[tool.auditkit.check-options.alarm]\nbasis = "proof"'
    )
    report = run(table, config=config, extra_checks=[alarm], seed=4)
    assert (report.verdict, report.headline.metric) == ("fail", "f1")
    assert report.provenance["settings"]["seed"] == 4


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('subgroup = ["g"]', "Did you mean 'subgroups'"),
        ("trust_model = true", "cannot grant"),
        ('seed = "one"', "whole number"),
        ("target = ", "not TOML"),
        ('[[waivers]]\ncheck = "no-skill"', "no reason"),
        ('[[waivers]]\ncheck = "no-skil"\nreason = "x"', "Did you mean 'no-skill'"),
        ('[[waivers]]\ncheck = "no-skill"\nreason = "x"\nexpires = "soon"', "Write the date"),
        ('requirements = ["recall > big"]', "cannot be read"),
        ("[check_options.no-skill]\ncolour = 1", "no setting 'colour'"),
    ],
)
def test_bad_configuration_is_refused(table, tmp_path, text, message):
    (tmp_path / "auditkit.toml").write_text(text)
    with pytest.raises(ak.InputError, match=message):
        run(table, config=tmp_path / "auditkit.toml")


def test_a_metric_of_ones_own_is_the_headline(table):
    def share_above_half(y, scores):
        return float(np.mean(scores > 0.5))

    reported = run(table, metric=share_above_half).headline.reported
    assert isinstance(reported, Estimate)
    assert reported.low < reported.value == pytest.approx(560 / 1600)


def test_a_loss_of_ones_own_is_known_by_its_values_whatever_its_name(table):
    def distance(y, scores):
        return abs(y - scores).mean()

    y, scores = table["y"], {"old": table["p"], "new": 1 - table["p"]}
    assert (
        ak.compare(y, scores, metric=distance, n_resamples=20).differences["new"].verdict == "worse"
    )


def test_a_waived_requirement_does_not_settle_one_in_doubt(table):
    waiver = {"check": "requirements", "columns": ["g"], "reason": "Group b is not served yet."}
    missed = "recall >= 0.6 in every g"
    assert run(table, requirements=[missed], waivers=[waiver]).verdict == "pass"
    doubtful = run(table, requirements=[missed, "recall >= 0.69"], waivers=[waiver])
    assert doubtful.verdict == "inconclusive"


def test_to_miss_another_requirement_is_a_new_finding(table):
    old = run(table, requirements="recall >= 0.8")
    assert not list(changes(old, run(table[10:], requirements="recall >= 0.8")))
    found = changes(old, run(table, requirements="accuracy >= 0.95"))
    assert [(c.kind, c.is_regression) for c in found] == [("new", True), ("resolved", False)]
