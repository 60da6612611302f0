"""DeLong's test."""

from functools import partial

import numpy as np

import auditkit as ak
from benchmarks.speed.predictions import two_models
from benchmarks.speed.results import Result, require
from benchmarks.speed.timing import timed

PEERS = ("MLstatkit",)


def run(small):
    from MLstatkit import Delong_test

    y, old, new = two_models(2000 if small else 1_000_000)
    seconds, found = timed(partial(ak.compare, y, {"old": old, "new": new}), repeats=7)
    peer_seconds, (z, *_, first, second, _) = timed(partial(Delong_test, y, old, new), repeats=3)
    gap = found.differences["new"]
    ours = [*(each.value for each in found.estimates.values()), gap.value / gap.standard_error]
    require(np.allclose(ours, [first, second, z], 1e-9, 0), f"{ours} against {first, second, z}")
    yield Result(
        work=f"paired DeLong, {len(y):,} rows",
        ours=seconds,
        against="MLstatkit",
        theirs=peer_seconds,
        at_least=10,
        checked="both AUCs and z to 1e-9",
    )
