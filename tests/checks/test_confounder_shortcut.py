import numpy as np
import pandas as pd
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import r2_score, roc_auc_score
from sklearn.model_selection import LeaveOneGroupOut, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import auditkit as ak
from benchmarks.detection.cases import generate

NAME = "confounder-shortcut"


def run(data, **options):
    report = ak.audit(data, **{"target": "y", "confounders": ["site"], **options}, checks=[NAME])
    result = next(result for result in report.checks if result.name == NAME)
    return report, result, [finding for finding in report.findings if finding.counts]


def study(rows=1500, *, policy=1.2, sites=4, seed=0):
    """Scores that know each patient's risk, and each site's policy."""
    rng = np.random.default_rng(seed)
    site, risk = rng.integers(sites, size=rows), rng.normal(size=rows)
    odds = risk + policy * (site % 4 - 1.5)
    y = odds + rng.logistic(size=rows) > 0
    return pd.DataFrame({"site": site, "risk": risk, "s": 1 / (1 + np.exp(-odds)), "y": y * 1})


def value(finding, key):
    return finding.evidence[key]["value"]


def test_figures_agree_with_scikit_learn():
    table = study()
    report, _, (finding,) = run(table, scores="s", metric="roc_auc")
    sites = [rows for _, rows in table.groupby("site")]
    within = np.average(
        [roc_auc_score(rows.y, rows.s) for rows in sites],
        weights=[len(rows) * rows.y.var(ddof=0) for rows in sites],
    )
    assert finding.severity == "warn"
    assert report.headline.corrected.value == pytest.approx(within)
    assert report.headline.correction.scope == "within-strata"

    rate, mean = table.groupby("site").y.transform("mean"), table.y.mean()
    assert value(finding, "confounder_alone") == pytest.approx(
        roc_auc_score(table.y, rate), abs=0.02
    )
    inverted = (mean / (1 - mean)) ** 2 * (1 - rate) / rate
    for key, wanted in (("link_broken", mean), ("link_reversed", inverted / (1 + inverted))):
        weights = np.where(table.y, wanted / rate, (1 - wanted) / (1 - rate))
        expected = roc_auc_score(table.y, table.s, sample_weight=weights)
        assert value(finding, key) == pytest.approx(expected)
    assert "refitted" in finding.evidence["why_not_left_out"]


def test_leaves_each_site_out_even_for_a_model_that_refuses_new_ones():
    table = study().drop(columns="s")
    encode = make_column_transformer((OneHotEncoder(), ["site"]), remainder="passthrough")
    _, _, (finding,) = run(table, model=make_pipeline(encode, LogisticRegression()))
    expected = cross_val_score(
        LogisticRegression(),
        table[["risk"]],
        table.y,
        groups=table.site,
        cv=LeaveOneGroupOut(),
        scoring="roc_auc",
    )
    assert value(finding, "left_out") == pytest.approx(expected.mean())


def test_names_the_carrier_and_no_honest_cause_of_the_label():
    arguments = generate(NAME, 1, flawed=True, strength="strong").arguments
    report, _, _ = run(**arguments)
    assert [finding.columns for finding in report.findings] == [("site", "gain")]


def test_names_carriers_of_any_kind_and_no_honest_effect_of_the_label():
    table, rng = study(), np.random.default_rng(1)
    noise = rng.normal(size=(3, len(table)))
    table = table.assign(
        symptom=2 * table.y + noise[0],
        unrecorded=np.where(table.site == 2, np.nan, noise[1]),
        spread=noise[2] * np.where(table.site == 1, 6, 1),
        form=np.where(table.site == 0, "old", rng.choice(["new", "web"], len(table))),
    )
    _, _, (finding,) = run(table, scores="s")
    assert set(finding.columns) == {"site", "unrecorded", "spread", "form"}


@pytest.mark.parametrize("metric", ["accuracy", "log_loss"])
def test_decides_on_auc_whatever_the_headline(metric):
    _, _, (finding,) = run(study(), scores="s", metric=metric)
    assert finding.title.startswith("AUC is")


def test_predicted_labels_are_enough():
    table = study()
    _, result, _ = run(table.assign(s=(table.s > 0.5) * 1), predictions="s")
    assert result.status == "flagged"


@pytest.mark.parametrize(("policy", "status"), [(1.5, "flagged"), (0, "passed")])
def test_regression_centres_within_sites(policy, status):
    table = study()
    table["s"] = table.risk + policy * table.site
    table["y"] = table.s + np.random.default_rng(1).normal(size=len(table))
    _, result, findings = run(table, predictions="s", metric="rmse")
    assert result.status == status
    centred = table[["y", "s"]] - table.groupby("site")[["y", "s"]].transform("mean")
    for finding in findings:
        assert value(finding, "within") == pytest.approx(r2_score(centred.y, centred.s))
        assert value(finding, "link_reversed") < value(finding, "link_broken")
        assert "pass metric='r2'" in finding.unpriced


@pytest.mark.parametrize(("policy", "status"), [(2, "flagged"), (0, "passed")])
def test_several_classes(policy, status):
    rng = np.random.default_rng(0)
    site = rng.integers(3, size=1200)
    odds = rng.normal(size=(1200, 3)) + policy * np.eye(3)[site]
    table = pd.DataFrame(np.exp(odds) / np.exp(odds).sum(axis=1)[:, None], columns=list("abc"))
    table = table.assign(site=site, y=table.columns[(odds + rng.gumbel(size=odds.shape)).argmax(1)])
    assert run(table, scores={label: label for label in "abc"})[1].status == status


def test_a_quantity_is_cut_into_bands_and_numbered_sites_are_not():
    table = study()
    dose = table.site + np.random.default_rng(1).random(len(table))
    assert "each band of 'site'" in run(table.assign(site=dose), scores="s")[2][0].title
    assert "each 'site'" in run(study(sites=48), scores="s")[2][0].title


def test_two_names_for_one_confounder_are_one_flaw():
    table = study()
    table["scanner"] = table.site.map("model {}".format)
    _, _, findings = run(table, scores="s", confounders=["site", "scanner"], metric="roc_auc")
    assert [set(finding.columns) for finding in findings] == [{"site", "scanner"}]


def test_confounders_that_matter_only_together():
    table, rng = study(policy=0), np.random.default_rng(1)
    table["shift"] = rng.integers(2, size=len(table))
    table["s"] = table.risk + 3 * ((table.site + table["shift"]) % 2 - 0.5)
    table["y"] = table.s + rng.logistic(size=len(table)) > 0
    _, _, (finding,) = run(table, scores="s", confounders=["site", "shift"], metric="roc_auc")
    assert set(finding.columns) == {"site", "shift"}


def test_cross_validating_a_model_of_many_small_sites_raises_no_alarm():
    table = study(600, policy=0, sites=40, seed=1).drop(columns="s")
    table = table.assign(risk=table.risk.sample(frac=1, random_state=0).to_numpy())
    _, result, _ = run(table.join(pd.get_dummies(table.site)), model=LogisticRegression())
    assert result.hypotheses[0].effect.low > 0.02
    assert result.status != "flagged"


def test_counts_are_repeated_rows():
    table = study().assign(s=lambda rows: rows.s.round(1)).drop(columns="risk")
    cells = table.value_counts().reset_index()
    (long,), (short,) = run(table, scores="s")[2], run(cells, scores="s", counts="count")[2]
    for key in ("effect", "within", "link_broken"):
        for part in ("value", "low", "high"):
            assert short.evidence[key][part] == pytest.approx(long.evidence[key][part])


def test_repeating_each_patient_adds_no_certainty():
    table = study(400).reset_index(names="patient")
    (once,), (often,) = (
        run(rows, scores="s", entity="patient")[2] for rows in (table, pd.concat([table] * 8))
    )
    errors = [finding.evidence["effect"]["standard_error"] for finding in (once, often)]
    assert errors[1] == pytest.approx(errors[0], rel=0.05)


@pytest.mark.parametrize("site", ["one", None, [f"pair {at // 2}" for at in range(300)]])
def test_strata_that_allow_no_comparison_do_not_pass(site):
    assert run(study(300).assign(site=site), scores="s")[1].status == "inconclusive"


def test_sites_of_one_class_each_are_the_worst_case():
    table = study()
    _, _, (finding,) = run(table.assign(site=table.y.map({0: "clinic", 1: "ward"})), scores="s")
    assert "alone gives an AUC of 1.00" in finding.title


def test_odd_columns_crash_nothing():
    table = study(400)
    odd = {
        "empty": np.nan,
        "constant": 1,
        "mixed": [1, "a", None, 2.5] * 100,
        "lists": [[1], [2, 3]] * 200,
        "infinite": np.where(table.risk > 1, np.inf, table.risk),
        "dates": pd.date_range("2020-01-01", periods=400, tz="UTC"),
    }
    _, result, _ = run(table.assign(**odd), scores="s", confounders=["site", *odd])
    assert result.status == "flagged", result.reason


def test_images_are_scored_within_sites_and_are_never_carriers():
    table = study(300, policy=2)
    scans = [np.full((8, 8), 60 * site, dtype=np.uint8) for site in table.site]
    _, _, (finding,) = run(table.assign(scan=scans), image="scan", scores="s")
    assert finding.columns == ("site",)


@pytest.mark.parametrize(("name", "leave_out"), [("heart_4sites", True), ("mriqc_abide", False)])
def test_real_site_effects(manifest, name, leave_out):
    entry = manifest[name]
    options = {"target": entry["target"], "ignore": entry["drop"], "metric": "roc_auc"}
    options["check_options"] = {NAME: {"leave_out": leave_out}}
    report, _, (finding,) = run(entry["file"], **options)
    assert report.headline.reported.value == pytest.approx(entry["with_flaw"], abs=0.02)
    assert report.headline.corrected.value == pytest.approx(0.83, abs=0.02)
    assert ("left_out" in finding.evidence) == leave_out
    if leave_out:
        assert value(finding, "left_out") == pytest.approx(entry["without_flaw"], abs=0.03)


@pytest.mark.parametrize("favoured", ["Male", "Female", None])
def test_berkeley_admissions_reverse(data_dir, favoured):
    table = pd.read_csv(data_dir / "ucb_admissions" / "ucb_admissions.csv")
    options = {"target": "Admit", "pos_label": "Admitted", "counts": "Freq", "confounders": "Dept"}
    if favoured:
        table["s"], options["scores"] = (table.Gender == favoured) * 1, "s"
    report, _, (finding,) = run(table, **options)
    assert "Simpson reversal" in finding.title
    (note,) = (finding for finding in report.findings if finding.severity == "info")
    (reversal,) = note.evidence["reversals"]
    # Men have 1.84 times the odds overall, and 0.90 times by Mantel and Haenszel.
    sign = 1 if reversal["level"] == "Male" else -1
    assert sign * reversal["pooled"] > 0 > sign * reversal["within"]
    assert note.columns == ("Dept", "Gender")
