"""The rule that scores peers and the format that reaches them. No peer is installed or run."""

import json
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder

from auditkit.checks.catalogue import built_in_checks
from benchmarks.detection.cases import generate
from benchmarks.detection.peers import comparison
from benchmarks.detection.peers.exchange import Alarm, Answer, Study, described, output_of
from benchmarks.detection.peers.peer import ENVIRONMENTS
from benchmarks.detection.peers.rule import LEAKS, NAMES, covered_by, naming
from benchmarks.detection.peers.scoreboard import Outcome, score, scoreboard
from benchmarks.detection.peers.studies import study_of
from benchmarks.detection.peers.worker import answer
from benchmarks.detection.trials import Trial
from benchmarks.detection.world import FEATURES, MODELS
from benchmarks.environments import Environment


def crossed(arguments, folder):
    study_of(arguments).write(folder)
    return Study.read(folder)


def small(check, seed=0, **options):
    return generate(check, seed, rows=300, **options).arguments


def outcome(flaw=None, *checks):
    return Outcome(flaw, set(checks) if flaw else set(), set(checks), [], 1.0)


def test_the_rule_speaks_of_real_flaws_and_of_every_peer():
    assert set(NAMES) == set(ENVIRONMENTS)
    assert set(LEAKS).union(*map(covered_by, NAMES)) <= set(built_in_checks())


@pytest.mark.parametrize(
    ("alarm", "flaw", "is_found"),
    [
        (Alarm("target-proxy", ["z1"]), "leaky-feature", True),
        (Alarm("target-proxy", ["x0"]), "leaky-feature", False),
        (Alarm("too-good-to-be-true"), "leaky-feature", True),
        (Alarm("overfitting"), "leaky-feature", False),
        (Alarm("group-overlap", ["look0"]), "entity-overlap", True),
        (Alarm("stale-ignore"), "entity-overlap", False),
    ],
)
def test_an_alarm_must_be_of_the_right_kind_and_blame_no_innocent_column(alarm, flaw, is_found):
    assert naming("targetleak", [alarm], flaw, ["z0", "z1"]) == (
        {alarm.check} if is_found else set()
    )


def test_false_alarms_are_counted_in_all_and_from_the_checks_that_found_a_flaw():
    flawed = [outcome("duplicate-rows", "copies"), outcome("overfitting", "gap")]
    outcomes = [
        *flawed,
        outcome(None, "copies", "gap"),
        outcome(None, "gap"),
        outcome(None, "tidy"),
    ]
    assert score(outcomes, LEAKS).found == [True]
    assert score(outcomes, LEAKS).any_alarm == [True, True, True]
    assert score(outcomes, LEAKS).earning_alarm == [True, False, False]
    assert score(outcomes, ["overfitting"]).earning_alarm == [True, True, False]


@pytest.mark.parametrize(
    ("ours_finds", "on_clean", "verdict"),
    [
        (False, "duplicates", "holds."),
        (False, "schema", "fails against tabaudit (All)"),
        (True, "schema", "holds."),
    ],
)
def test_the_claim_fails_when_a_peer_finds_more_at_no_cost(ours_finds, on_clean, verdict):
    ours = [outcome("duplicate-rows", *["duplicate-rows"] * ours_finds), outcome()]
    theirs = [outcome("duplicate-rows", "duplicates"), outcome(None, on_clean)]
    _, claim, _ = scoreboard({"auditkit": ours, "tabaudit": theirs})
    assert f"false alarms: {verdict}" in claim


def test_a_peer_is_also_scored_on_just_the_flaws_that_it_checks():
    ours = [outcome(flaw, flaw) for flaw in ("duplicate-rows", "label-shift")]
    theirs = [outcome("duplicate-rows", "duplicates"), outcome("label-shift")]
    table, claim, by_flaw = scoreboard({"auditkit": ours, "tabaudit": theirs})
    # Wilson's intervals for 1 in 2 and for 1 in 1.
    assert "| All: tabaudit | 1/2 [9–91%] |" in table
    assert "| Those that tabaudit checks: tabaudit | 1/1 [21–100%] |" in table
    assert "| label-shift | 1/1 | no check |" in by_flaw
    assert "not tested" in claim


@pytest.mark.parametrize("model", MODELS)
def test_a_peer_gets_the_same_rows_and_the_same_model(model, tmp_path):
    arguments = small("leaky-feature", model=model)
    study, train, test = crossed(arguments, tmp_path), arguments["train"], arguments["data"]
    np.testing.assert_array_equal(study.train, train)
    np.testing.assert_array_equal(study.test, test)
    inputs = [*FEATURES, "z0"]
    expected = clone(arguments["model"]).fit(train[inputs], train["y"]).predict_proba(test[inputs])
    rebuilt = study.estimator(inputs).fit(study.train[inputs], study.train["y"])
    np.testing.assert_allclose(output_of(rebuilt, study.test[inputs]), expected)


def test_a_model_that_encodes_words_is_rebuilt_and_reads_only_its_features(tmp_path):
    words = make_column_selector(dtype_exclude="number")
    model = make_pipeline(make_column_transformer((OneHotEncoder(), words)), MODELS["forest"])
    arguments = small("confounder-shortcut") | {"features": ["x0", "site"], "model": model}
    study, columns = crossed(arguments, tmp_path), ["x0", "site", "gain"]
    assert "gain" in study.context
    fitted = study.estimator(columns).fit(study.train[columns], study.train["y"])
    assert fitted[-1].n_features_in_ == study.train["site"].nunique()


def test_a_fitted_model_crosses_as_its_output(tmp_path):
    arguments = small("preprocessing-leak", seed=2)
    study = crossed(arguments, tmp_path)
    expected = arguments["model"].predict_proba(arguments["data"][study.features])
    np.testing.assert_allclose(study.recorded.loc[study.test.index], expected)


def test_a_frozen_step_still_knows_every_row(tmp_path):
    arguments = small("preprocessing-leak", seed=1)
    study = crossed(arguments, tmp_path)
    inputs = study.test[study.features]
    fitted = study.estimator(study.features).fit(study.train[study.features], study.train["y"])
    assert study.folds == 3
    np.testing.assert_allclose(fitted[0].transform(inputs), arguments["model"][0].transform(inputs))


def test_numbered_days_become_dates_in_the_same_order(tmp_path):
    arguments = small("temporal-leak")
    study = crossed(arguments, tmp_path)
    assert pd.api.types.is_datetime64_dtype(study.test["day"])
    assert list(study.test["day"].rank()) == list(arguments["data"]["day"].rank())


def test_a_column_of_scores_is_no_input_and_brings_no_split(tmp_path):
    arguments = small("miscalibration")
    study = crossed(arguments, tmp_path)
    assert (study.test, study.model, study.features, study.context) == (None, None, FEATURES, [])
    np.testing.assert_array_equal(study.recorded["1"], arguments["data"]["risk"])


def test_a_model_that_cannot_be_rebuilt_is_refused():
    with pytest.raises(TypeError, match="could not rebuild"):
        described(FunctionTransformer(lambda table: table))


def test_a_crash_is_an_answer_without_alarms(monkeypatch):
    monkeypatch.setattr(np.random, "seed", lambda _: None)
    said = answer(lambda study: 1 / 0, None)
    assert (said.alarms, said.crashes) == ([], ["ZeroDivisionError: division by zero"])


def test_peers_get_their_share_of_the_trials_once(tmp_path, monkeypatch):
    asked = []

    @contextmanager
    def worker(peer):
        yield lambda study: asked.append(peer) or Answer([Alarm("leakage", ["record"])])

    monkeypatch.setattr(comparison, "worker", worker)
    missed = Trial("medium", "identifier-leak", 0, None, False, [], False, [], 1.0)
    trials = [
        replace(missed, seed=1, is_found=True),
        missed,
        replace(missed, name="spurious-tokens"),
        replace(missed, suite="strong", reported=0.81, truth=0.8),
    ]
    first, again = (comparison.compare(trials, tmp_path / "trials.jsonl") for _ in range(2))
    assert asked == list(ENVIRONMENTS)
    assert first == again
    assert "| identifier-leak | 0/1 | 0/1 | 0/1 | 1/1 | 0/1 |" in first


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can take a network away")
def test_an_environment_starts_without_telemetry_or_network(tmp_path, monkeypatch):
    monkeypatch.setenv("AUDITKIT_PEER_ENVS", str(tmp_path))
    monkeypatch.setenv("DO_NOT_TRACK", "0")
    environment = Environment(("tool==1",))
    assert environment.folder != Environment(("tool==2",)).folder
    (environment.folder / "bin").mkdir(parents=True)
    (environment.folder / "bin/python").symlink_to(sys.executable)
    (environment.folder / "requirements.txt").touch()
    if subprocess.run("unshare --net --map-root-user true", shell=True).returncode:
        pytest.skip("unshare is not allowed here")
    code = (
        "import benchmarks, json, os;"
        "print(json.dumps([os.environ['DO_NOT_TRACK'], os.readlink('/proc/self/ns/net')]))"
    )
    printed, _ = environment.start("-c", code, stdout=subprocess.PIPE, cwd=tmp_path).communicate()
    no_tracking, network = json.loads(printed)
    assert no_tracking == "1"
    assert network != str(Path("/proc/self/ns/net").readlink())
