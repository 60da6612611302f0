"""What the model relies on: ablation beside SHAP, overall and at each site."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from auditkit.report import forests
from auditkit.report.blocks import Block, Figure, Paragraph, Table
from auditkit.report.exhibits import Row, estimate_in, exhibit
from auditkit.stats.notation import shortened, with_interval

if TYPE_CHECKING:
    from auditkit.report.report import Report

_INPUTS_BY_SITE = 3


def reliance(report: "Report") -> Iterator[Block]:
    if not (table := exhibit(report, "reliance")):
        return
    pooled = [row for row in table["rows"] if row["site"] is None]
    whose = "the reference model" if report.headline.model == "reference" else "the model"
    yield Paragraph(
        f"Shuffling an input shows how far {whose}'s score depends on it, and SHAP how far it "
        "moves the predictions. Neither says whether the input is legitimate."
    )
    yield forests.reliance(pooled, report.headline.metric)
    yield Paragraph(
        f"{len(pooled):,} of {table['groups']:,} inputs, with those that are nearly the same taken "
        f"as one. Shuffling used {table['ablation_rows']:,} test rows, and SHAP "
        f"{table['attribution_rows']:,}, on the scale of the {table['scale']}.",
        is_aside=True,
    )
    if sited := [row for row in table["rows"] if row["site"] is not None]:
        yield _by_site(sited, pooled, table["confounder"])


def _by_site(rows: Sequence[Row], pooled: Sequence[Row], confounder: str) -> Table:
    leading = [row["group"] for row in pooled if row["group"] != confounder][:_INPUTS_BY_SITE]
    like = forests.largest(row["drop"] for row in rows)
    sites: dict[str, dict[str, str]] = {}
    for row in rows:
        loss = Figure(with_interval(estimate_in(row, "drop"), like))
        sites.setdefault(row["site"], {})[row["group"]] = loss
    return Table(
        f"The loss when a leading input is shuffled within each {confounder!r}",
        [shortened(name, 80) for name in (confounder, *leading)],
        [(str(site), *(losses[name] for name in leading)) for site, losses in sites.items()],
    )
