"""Ten times the rows or the columns, and peak memory."""

from functools import partial
from statistics import fmean

from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder

import auditkit as ak
from benchmarks.speed.results import Result, require
from benchmarks.speed.tables import (
    SCORED,
    boosting,
    clean_table,
    flawed_table,
    held_out,
    scored_table,
)
from benchmarks.speed.timing import peak_megabytes, timed

PEERS = ()
_ROLES = {"entity": "patient", "time": "day", "subgroups": ["sex", "site"], "confounders": ["site"]}
_ROUNDS = 5  # One audit of predictions varies by more than its distance from the target.
_FLAWS = ("duplicate-rows", "leaky-feature")


def run(small):
    scored = 2000 if small else 10_000_000
    for kind in SCORED[:1] if small else SCORED:
        work, arguments_of = f"{{:,}} predictions: {kind}", partial(scored_table, kind)
        yield _tenfold(work, arguments_of, scored, rounds=1 if small else _ROUNDS)
        yield _memory(work.format(scored // 10), arguments_of(scored // 10))
    if not small:
        yield _tenfold("{:,} rows, 30 columns, boosting", partial(_clean, columns=30), 1_000_000)
        yield _tenfold("{:,} columns, 3,000 rows, boosting", partial(_clean, 3000), 1000)
        yield _tenfold("{:,} rows, every role, two flaws, linear", _flawed, 300_000, _FLAWS)
        yield _memory("500,000 rows, 30 columns, boosting", _clean(500_000, 30))


def _tenfold(work, arguments_of, size, flaws=(), rounds=1):
    """Each large audit between five small ones and five more, so that both meet slow spells."""
    small, large = (partial(ak.audit, **arguments_of(each)) for each in (size // 10, size))
    _require_only(flaws, small())  # Timing its imports would flatter the ratio.
    ours, theirs = [], [timed(small)[0] for _ in range(5)]
    for _ in range(rounds):
        seconds, report = timed(large)
        ours.append(seconds)
        checked = _require_only(flaws, report)
        theirs += [timed(small)[0] for _ in range(5)]
    if rounds > 1:
        least, most = (each / fmean(theirs) for each in (min(ours), max(ours)))
        checked += f"; single audits {least:.1f}× to {most:.1f}×"
    return Result(
        work=work.format(size),
        ours=fmean(ours),
        against="a tenth of them",
        theirs=fmean(theirs),
        at_most=12,
        checked=checked,
    )


def _memory(work, arguments):
    tables, reports = [arguments[side] for side in ("data", "train") if side in arguments], []
    peak = peak_megabytes(lambda: reports.append(ak.audit(**arguments)))
    return Result(
        work=f"peak memory: {work}",
        ours=peak,
        against="the tables handed in",
        theirs=sum(table.memory_usage().sum() for table in tables) / 1e6,
        unit="MB",
        at_most=4,
        checked=_require_only((), reports[0]),
    )


def _require_only(flaws, report):
    ended = {check.name for check in report.checks if check.status in ("flagged", "errored")}
    found = {finding.check for finding in report.findings if finding.counts}
    require(ended == found == set(flaws), f"{sorted(ended)} were flagged or crashed")
    return f"{' and '.join(flaws) or 'no flaw'} found, and no crash"


def _clean(rows, columns):
    train, test = held_out(clean_table(rows, columns))
    return {"data": test, "train": train, "target": "y", "model": boosting(train)}


def _flawed(rows):
    train, test = held_out(flawed_table(rows, 24))
    encoder = (OneHotEncoder(handle_unknown="ignore", max_categories=10), ["site", "sex", "town"])
    encoding = make_column_transformer(encoder, remainder="passthrough")
    model = make_pipeline(encoding, LogisticRegression())
    model.fit(train.drop(columns=["y", "patient", "day"]), train["y"])
    return {"data": test, "train": train, "target": "y", "model": model, **_ROLES}
