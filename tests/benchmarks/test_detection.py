"""A small seeded slice of the detection benchmark, and the arithmetic of its tables."""

from dataclasses import replace

import pytest

from benchmarks.detection.__main__ import chosen, main
from benchmarks.detection.tables import tables
from benchmarks.detection.trials import Trial, run


def only(choice):
    (scenario,) = chosen([choice], 1)
    return scenario


def test_three_leaks_get_a_finding_each_and_one_true_score():
    trial = run(only("several/target-encoding-leak+identifier-leak+leaky-feature"), 1, "linear")
    assert trial.is_found
    assert trial.extras == trial.crashes == []
    assert trial.price > 0.1
    assert abs(trial.error) < 0.03


def test_a_finding_from_the_wrong_check_is_a_miss_and_an_extra():
    trial = run(replace(only("medium/identifier-leak"), flaws=("duplicate-rows",)), 0)
    assert (trial.is_found, trial.extras) == (False, ["identifier-leak"])


@pytest.mark.parametrize("name", ["untidy-columns", "sorted-file", "clustered-rows"])
def test_a_sound_evaluation_raises_no_alarm(name):
    trial = run(only(f"clean/{name}"), 0, "linear")
    assert trial.extras == trial.crashes == []


def test_an_audit_with_two_alarms_counts_once():
    quiet = Trial("clean", "plain", 0, None, None, [], False, [], 1.0)
    (table,) = tables([*[quiet] * 9, replace(quiet, extras=["weak-slice"] * 2)])
    # Wilson's intervals for 1 and for 0 in 10.
    assert "| all | 1/10 [2–40%] | 0/10 [0–28%] | weak-slice ×1 | 1.0 |" in table


def test_a_log_is_resumed_and_not_repeated(tmp_path, capsys):
    log = tmp_path / "trials.jsonl"
    for seeds in (1, 2):
        main([f"clean/overconfident-model:{seeds}", "--first-seed", "0", "--log", str(log)])
    assert len(log.read_text().splitlines()) == 2
    assert "| all | 0/2 " in capsys.readouterr().out


def test_an_unknown_choice_is_refused():
    with pytest.raises(SystemExit, match="not a known"):
        main(["medium/no-such-check"])
