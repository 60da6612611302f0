"""One cause gives one finding, and its symptom returns when the cause is waived."""

import numpy as np
import pandas as pd
import pytest

import auditkit as ak
from benchmarks.detection.cases import generate


def alarms(arguments, checks, **settings):
    report = ak.audit(**{**arguments, **settings}, checks=checks)
    return report, [finding.check for finding in report.findings if finding.counts]


@pytest.mark.parametrize(
    ("cause", "symptom"),
    [
        ("suspect-reliance", "leaky-feature"),
        ("selection-disparity", "subgroup-gap"),
        ("overfitting", "no-skill"),
    ],
)
def test_a_symptom_is_information_until_its_cause_is_waived(cause, symptom):
    arguments = generate(cause, strength="strong").arguments
    report, found = alarms(arguments, [cause, symptom])
    assert found == [cause]
    assert symptom in [finding.check for finding in report.findings]
    result = next(result for result in report.checks if result.name == symptom)
    assert result.status == "inconclusive"
    assert f"follow from what {cause} found" in result.reason
    waivers = [{"check": cause, "reason": "Accepted."}]
    assert alarms(arguments, [cause, symptom], waivers=waivers)[1] == [symptom]


def test_a_suspect_that_looks_like_a_leak_is_priced_once():
    case = generate("suspect-reliance", strength="strong")
    report, _ = alarms(case.arguments, ["suspect-reliance", "leaky-feature"])
    assert [found.check for found in report.findings if found.price] == ["suspect-reliance"]
    assert [step.check for step in report.headline.correction.steps] == ["suspect-reliance"]
    assert report.headline.corrected.value == pytest.approx(case.truth(), abs=0.04)


def test_a_leak_beside_the_suspect_is_another_cause():
    arguments = generate("suspect-reliance", strength="strong").arguments
    rng = np.random.default_rng(1)
    sides = {
        side: arguments[side].assign(late=lambda t: 2 * t["y"] + rng.normal(size=len(t)))
        for side in ("data", "train")
    }
    report, found = alarms(arguments, ["suspect-reliance", "leaky-feature"], **sides)
    assert found == ["suspect-reliance", "leaky-feature"]
    assert "late" in report.findings[1].columns


def test_a_gap_in_another_subgroup_is_another_cause():
    arguments = generate("selection-disparity", strength="strong").arguments
    test = arguments["data"]
    ward = np.random.default_rng(1).random(len(test)) < 0.3
    # In this ward the positives look like negatives, and as many rows as ever are selected.
    data = test.assign(ward=ward, y=np.where(ward, 1 - test["y"], test["y"]))
    train = arguments["train"].assign(ward=False)
    checks = ["selection-disparity", "subgroup-gap"]
    report, _ = alarms(arguments, checks, data=data, train=train, subgroups=["group", "ward"])
    found = {(finding.check, finding.columns) for finding in report.findings if finding.counts}
    assert {("selection-disparity", ("group",)), ("subgroup-gap", ("ward",))} <= found


def test_a_weak_slice_among_copies_is_information():
    arguments = generate("weak-slice", strength="strong", rows=6000).arguments
    test, train = arguments["data"], arguments["train"]
    arguments["train"] = pd.concat([train, test[:600]])
    report, found = alarms(arguments, ["duplicate-rows", "weak-slice"])
    assert found == ["duplicate-rows"]
    assert "weak-slice" in [finding.check for finding in report.findings]


def test_a_mark_is_masked_without_the_words_that_happen_to_precede_it():
    rng = np.random.default_rng(0)
    good = rng.random(600) < 0.5
    words = ["dark", "scene", "plot", "actor", "film", "story", "music", "light"]
    texts = [" ".join(rng.choice(words, 12)) + " (via FanSite)" * int(mark) for mark in good]
    table = pd.DataFrame({"review": texts, "good": good, "side": ["train", "train", "test"] * 200})
    arguments = {"data": table, "target": "good", "split": "side", "text": "review"}
    report, found = alarms(arguments, ["spurious-tokens", "partial-input"])
    assert found == ["spurious-tokens"]
    assert [one["token"] for one in report.findings[0].evidence["tokens"]] == ["(via FanSite)"]
