"""`auditkit compare`."""

from typing import Any

import click

from auditkit.cli.options import format_flag, setting_flags


@click.command()
@click.argument("table")
@click.option(
    "--scores",
    multiple=True,
    required=True,
    metavar="COLUMN",
    help="A model's scores or predictions, once for each model. The first is the baseline.",
)
@click.option("--margin", type=float, help="The largest difference that would not matter.")
@setting_flags(
    "target",
    "pos_label",
    "metric",
    "threshold",
    "entity",
    "query",
    "sample_weight",
    "counts",
    "seed",
)
@format_flag
def compare(
    table: str, scores: tuple[str, ...], margin: float | None, style: str, **flags: Any
) -> None:
    """Say whether the difference between models on TABLE is real."""
