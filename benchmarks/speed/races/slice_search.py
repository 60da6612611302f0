"""Slice search.

Both run a beam of 8 to depth 3, over each category and both sides of 31 cuts of each number.
pysubgroup searches all rows once, for raw errors. auditkit searches each half, for errors beyond
what the scores foretell, and tests what it finds on the other half.

pysubgroup converts a column of text anew for each rule, so it is given integer codes, made untimed.
"""

from functools import partial

import numpy as np
import pandas as pd

import auditkit as ak
from benchmarks.slice_power import SLICES, table_of
from benchmarks.speed.results import Result, require
from benchmarks.speed.timing import timed

PEERS = ("pysubgroup",)
PLANTED = SLICES["three conditions"]


def best_subgroup(table, columns, bins):
    """Which rows are in the subgroup with the surest excess of errors."""
    import pysubgroup as ps

    data = table[columns].assign(wrong=(table["p"] >= 0.5) != table["y"])
    conditions = ps.create_selectors(data, nbins=bins, intervals_only=False, ignore=["wrong"])
    target, quality = ps.BinaryTarget("wrong", True), ps.StandardQF(0.5)
    task = ps.SubgroupDiscoveryTask(data, target, conditions, quality, result_set_size=3, depth=3)
    with np.errstate(invalid="ignore"):  # It divides by the size of empty subgroups.
        return ps.BeamSearch(beam_width=8).execute(task).results[0][1].covers(data)


def run(small):
    table = table_of(0, 10_000 if small else 100_000, PLANTED)
    noise = np.random.default_rng(1).normal(size=(10, len(table)))
    table = table.assign(**{f"noise{at}": values for at, values in enumerate(noise)})
    columns = ["sex", "age", "x5"] if small else list(table.columns.drop(["y", "p"]))
    search = partial(ak.find_slices, table, target="y", scores="p", columns=columns)
    ours, found = timed(search, 1 if small else 7)
    texts = table.select_dtypes(exclude="number")
    coded = table.assign(**{name: pd.factorize(texts[name])[0] for name in texts})
    theirs, subgroup = timed(
        partial(best_subgroup, coded, columns, 10 if small else 32), 1 if small else 2
    )
    planted = table.eval(PLANTED).to_numpy()
    overlaps = [
        (rows & planted).sum() / (rows | planted).sum()
        for rows in (table.eval(found["rule"][0]).to_numpy(), subgroup)
    ]
    require(found["confirmed"][0] and min(overlaps) >= 0.8, f"the overlaps are {overlaps}")
    yield Result(
        work=f"`find_slices` to depth 3, {len(table):,} rows, {len(columns)} columns: "
        "a beam of 8 on each half, for excess error, confirmed on the other",
        ours=ours,
        against="pysubgroup `BeamSearch`: one beam of 8 on all rows, for raw error, unconfirmed",
        theirs=theirs,
        checked=f"Jaccard index with the planted slice {overlaps[0]:.2f} and {overlaps[1]:.2f}",
        at_least=50,
    )
