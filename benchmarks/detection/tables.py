"""Trials as Markdown tables, with a line for each scenario and a total for each suite."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from scipy.stats import binomtest, quantile_test

from benchmarks.detection.trials import Trial


def tables(trials: Sequence[Trial]) -> Iterator[str]:
    for suite in dict.fromkeys(trial.suite for trial in trials):
        members = [trial for trial in trials if trial.suite == suite]
        cells_of = _clean if members[0].is_found is None else _flawed
        names = dict.fromkeys(trial.name for trial in members)
        rows = {name: cells_of([t for t in members if t.name == name]) for name in names}
        rows["all"] = total = cells_of(members)
        lines = [[suite, *total], ["---"] * (len(total) + 1)]
        lines += [[name, *cells.values()] for name, cells in rows.items()]
        yield "\n".join(f"| {' | '.join(line)} |" for line in lines)
    if crashes := _tally(check for trial in trials for check in trial.crashes):
        yield f"Checks that crashed: {crashes}"


def _flawed(trials: Sequence[Trial]) -> dict[str, str]:
    priced = [trial for trial in trials if trial.error is not None]
    extras = [check for trial in trials for check in trial.extras]
    return {
        "Found": _share([trial.is_found for trial in trials]),
        "Extra findings": f"{len(extras) / len(trials):.2f} {_tally(extras)}".strip(),
        "True price": f"{np.median([trial.price for trial in priced]):.3f}" if priced else "",
        "Median error": _median([abs(trial.error) for trial in priced]),
        "Covered": _share([trial.is_covered for trial in priced]),
        "CPU s": _seconds(trials),
    }


def _clean(trials: Sequence[Trial]) -> dict[str, str]:
    return {
        "Warn or fail": _share([bool(trial.extras) for trial in trials]),
        "Fail": _share([trial.has_failed for trial in trials]),
        "Raised by": _tally(check for trial in trials for check in set(trial.extras)),
        "CPU s": _seconds(trials),
    }


def _share(events: Sequence[bool]) -> str:
    if not events:
        return ""
    low, high = binomtest(sum(events), len(events)).proportion_ci(method="wilson")
    return f"{sum(events)}/{len(events)} [{100 * low:.0f}–{high:.0%}]"


def _median(values: Sequence[float]) -> str:
    """Under six values, the order statistics give no 95% interval."""
    if not values:
        return ""
    low, high = quantile_test(values).confidence_interval()
    return f"{np.median(values):.3f}" + ("" if np.isnan(low) else f" [{low:.3f}–{high:.3f}]")


def _tally(checks: Iterable[str]) -> str:
    return ", ".join(f"{check} ×{count}" for check, count in Counter(checks).most_common())


def _seconds(trials: Sequence[Trial]) -> str:
    return f"{np.median([trial.seconds for trial in trials]):.1f}"
