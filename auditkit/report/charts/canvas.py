"""The Axes that plots draw on, and the image files that documents embed."""

import io
from typing import Literal

import matplotlib.style
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from auditkit.report.blocks import Chart
from auditkit.report.palette import INK, MUTED

SIZE = (3.5, 2.75)
_STYLE = {
    "font.size": 8.5,
    "font.sans-serif": ["Helvetica", "Arial", "Liberation Sans", "DejaVu Sans"],
    "text.color": INK,
    "axes.edgecolor": MUTED,
    "axes.labelcolor": INK,
    "axes.linewidth": 0.6,
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "svg.fonttype": "none",
    "svg.hashsalt": "auditkit",
}


def axes(ax: Axes | None, xlabel: str, ylabel: str = "", *, lines: int = 0) -> Axes:
    """The caller's Axes, or those of a new figure with room for so many lines, labelled."""
    if ax is None:
        from matplotlib import pyplot

        size = (7.5, 1.2 + 0.3 * lines) if lines else (5, 4)
        ax = pyplot.subplots(figsize=size, layout="constrained")[1]
    ax.set_xlabel(xlabel, parse_math=False)
    ax.set_ylabel(ylabel, parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def legend(ax: Axes) -> Axes:
    """A legend above the plot, where it covers no data."""
    ax.legend(
        loc="lower left",
        bbox_to_anchor=(0, 1),
        ncols=3,
        frameon=False,
        borderaxespad=0.2,
        borderpad=0,
        columnspacing=1.2,
    )
    return ax


def picture(chart: Chart, kind: Literal["svg", "png"]) -> bytes:
    """A chart as a file, the same whatever the caller's matplotlib style."""
    file = io.BytesIO()
    unstamped = dict.fromkeys(("Creator", "Date", "Format", "Type")) if kind == "svg" else None
    with matplotlib.style.context(["default", _STYLE]):
        figure = Figure(figsize=SIZE, layout="constrained")
        chart.draw(figure.add_subplot())
        figure.savefig(file, format=kind, dpi=240, metadata=unstamped)
    return file.getvalue()
