"""Rates and medians with their 95% intervals, and the Markdown that holds them."""

from collections import Counter
from collections.abc import Iterable, Mapping, Sequence

import numpy as np
from scipy.stats import binomtest, quantile_test


def share(events: Sequence[bool]) -> str:
    if not events:
        return ""
    low, high = binomtest(sum(events), len(events)).proportion_ci(method="wilson")
    return f"{sum(events)}/{len(events)} [{100 * low:.0f}–{high:.0%}]"


def median(values: Sequence[float], digits: int = 3) -> str:
    """Under six values, the order statistics give no interval."""
    if not values:
        return ""
    low, high = quantile_test(values).confidence_interval()
    interval = "" if np.isnan(low) else f" [{low:.{digits}f}–{high:.{digits}f}]"
    return f"{np.median(values):.{digits}f}{interval}"


def tally(checks: Iterable[str]) -> str:
    return ", ".join(f"{check} ×{count}" for check, count in Counter(checks).most_common())


def markdown(corner: str, rows: Mapping[str, Mapping[str, str]]) -> str:
    """A table with a line for each row, or nothing if there are none."""
    if not rows:
        return ""
    header = [corner, *next(iter(rows.values()))]
    lines = [header, ["---"] * len(header)]
    lines += [[name, *cells.values()] for name, cells in rows.items()]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
