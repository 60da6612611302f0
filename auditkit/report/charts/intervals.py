"""Forest plots: one estimate and its interval on each line."""

import textwrap
from typing import TYPE_CHECKING

from matplotlib.axes import Axes

from auditkit.errors import InputError, suggestion
from auditkit.report import forests
from auditkit.report.blocks import Table
from auditkit.report.charts.canvas import axes
from auditkit.report.exhibits import real, required
from auditkit.report.palette import ACCENT, CONTRAST, MUTED
from auditkit.stats.notation import plain

if TYPE_CHECKING:
    from auditkit.report.report import Report

_LABEL_WIDTH = 48


def correction(report: "Report", ax: Axes | None = None) -> Axes:
    """The steps from the reported score to the corrected one."""
    return _forest(forests.steps(report.headline), ax)


def subgroups(report: "Report", ax: Axes | None = None, *, metric: str | None = None) -> Axes:
    """A metric, by default the headline's, in each declared subgroup."""
    rows = required(report, "subgroups")["rows"]
    metric = metric or forests.subgroup_metric(report, rows)
    if metric not in (known := dict.fromkeys(row["metric"] for row in rows)):
        raise InputError(f"Subgroups were not scored by {metric!r}. {suggestion(metric, known)}")
    return _forest(forests.subgroups(report, rows, metric), ax)


def reliance(report: "Report", ax: Axes | None = None) -> Axes:
    """What shuffling each input costs the score (dots), beside its mean absolute SHAP (bars)."""
    rows = [row for row in required(report, "reliance")["rows"] if row["site"] is None]
    ax = _forest(forests.reliance(rows, report.headline.metric), ax)
    bars = ax.twiny()
    widths = [real(row["attribution"]) for row in rows]
    bars.barh(range(len(rows)), widths, color=CONTRAST, alpha=0.2)
    bars.set_xlabel("Mean |SHAP| (bars)")
    # Both scales start from the same zero.
    low, high = ax.get_xlim()
    bars.set_xlim(bars.get_xlim()[1] * low / high, bars.get_xlim()[1])
    return ax


def _forest(table: Table, ax: Axes | None) -> Axes:
    forest, lines = table.forest, range(len(table.rows))
    assert forest is not None
    ax = axes(ax, plain(table.header[-1]), lines=len(lines))
    low, high = [e.low for e in forest.estimates], [e.high for e in forest.estimates]
    ax.hlines(lines, low, high, color=ACCENT)
    ax.plot([estimate.value for estimate in forest.estimates], lines, "o", color=ACCENT)
    if forest.position(forest.reference) is not None:
        ax.axvline(forest.reference, color=MUTED, linestyle="--", linewidth=1)
    labels = [textwrap.fill(plain(row[0]), _LABEL_WIDTH) for row in table.rows]
    ax.set_yticks(lines, labels, parse_math=False)
    ax.set_ylim(len(lines) - 0.5, -0.5)
    return ax
