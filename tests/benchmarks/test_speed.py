"""The races run and their answers agree. No time is asserted."""

from importlib import metadata

import pytest

from benchmarks.speed import timing
from benchmarks.speed.races import RACES
from benchmarks.speed.results import HEADER, Result


@pytest.mark.parametrize("name", sorted(RACES))
def test_a_race_agrees_with_its_peers_at_a_small_size(name):
    for peer in RACES[name].PEERS:
        try:
            metadata.version(peer)
        except metadata.PackageNotFoundError:
            pytest.skip(f"{peer} is not installed")
    lines = [str(result) for result in RACES[name].run(small=True)]
    assert {line.count("|") for line in lines} == {HEADER.splitlines()[0].count("|")}


@pytest.mark.parametrize(
    ("target", "cells"),
    [
        ({"at_least": 4}, "| 4× | ≥ 4× | yes |"),
        ({"at_least": 1000}, "| 4× | ≥ 1,000× | **no** |"),
        ({"at_most": 1.5}, "| 0.25× | ≤ 1.5× | yes |"),
        ({"at_most": 0.2}, "| 0.25× | ≤ 0.2× | **no** |"),
        ({"at_most": float("inf")}, "| 0.25× |  |  |"),
        ({}, "| 4× |  |  |"),
    ],
)
def test_a_ratio_faces_the_way_of_its_target(target, cells):
    assert cells in str(Result(work="a", ours=2, against="b", theirs=8, checked="c", **target))


def test_scaling_a_peer_does_not_multiply_its_fixed_cost(monkeypatch):
    calls = []
    monkeypatch.setattr(timing.time, "perf_counter", lambda: sum(7 + 2 * n for n in calls))
    assert timing.scaled(calls.append, 20, 1000)[0] == 7 + 2 * 1000
