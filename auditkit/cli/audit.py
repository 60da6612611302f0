"""`auditkit audit`."""

import json
from pathlib import Path
from typing import Any

import click

from auditkit.cli.options import format_flag, given, score_columns, setting_flags


@click.command()
@click.argument("table")
@click.option("--train", metavar="FILE", help="The rows that the model was fitted on.")
@click.option("--fresh", metavar="FILE", help="Later or outside rows, labelled or not.")
@click.option("--cv", type=int, metavar="FOLDS", help="Cross-validate with shuffled folds.")
@click.option("--model", metavar="FILE", help="A model file, or module:name.")
@click.option("--trust-model", is_flag=True, help="Allow a model whose loading can run code.")
@click.option(
    "--scores", multiple=True, metavar="COLUMN", help="The model's scores; or CLASS=COLUMN each."
)
@click.option("--predictions-file", metavar="FILE", help="Scores to join to TABLE on --key.")
@setting_flags()
@click.option(
    "--out",
    multiple=True,
    type=click.Path(path_type=Path),
    help="Write the report as .json, .html, .pdf, .md or .xml. Repeatable.",
)
@click.option(
    "--fail-on",
    type=click.Choice(["info", "warn", "fail"]),
    default="warn",
    show_default=True,
    help="The severity from which the exit status is 1.",
)
@format_flag
@click.option("--progress/--no-progress", default=None, help="Show each step on standard error.")
def audit(
    table: str,
    model: str | None,
    trust_model: bool,
    scores: tuple[str, ...],
    out: tuple[Path, ...],
    fail_on: str,
    style: str,
    **flags: Any,
) -> None:
    """Audit a model's score on TABLE or, given no model or scores, the table itself."""
    from auditkit.auditing.audit import audit as run
    from auditkit.data.models import load_model
    from auditkit.report.formats import check_path, save
    from auditkit.report.terminal import print_summary

    for path in out:
        check_path(path)
    loaded = None if model is None else load_model(model, trust=trust_model)
    report = run(table, model=loaded, **given({**flags, "scores": score_columns(scores)}))
    if style == "json":
        click.echo(json.dumps(report.to_dict(), indent=1, allow_nan=False))
    else:
        print_summary(report)
    for path in out:
        save(report, path, fail_on=fail_on)
        click.echo(f"Wrote {path}", err=True)
    if any(result.status == "errored" for result in report.checks):
        raise click.exceptions.Exit(2)
    raise click.exceptions.Exit(int(report.verdict != "pass"))
