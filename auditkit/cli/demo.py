"""`auditkit demo`."""

from pathlib import Path

import click

from auditkit.errors import InputError


@click.command()
@click.argument("name", type=click.Choice(["readmission", "clean"]), default="readmission")
@click.option("--seed", type=click.IntRange(0), default=0, help="Generates another such study.")
@click.option(
    "--csv",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Only write the study's rows and the model's scores, to audit them yourself.",
)
def demo(name: str, seed: int, csv: Path | None) -> None:
    """Audit a generated study whose true score is known.

    "readmission" has a post-outcome column, repeated patients and a site shortcut; "clean" is
    the same study without them. The HTML report goes into the current folder.
    """
    if csv:
        _write_rows(name, seed, csv)
    else:
        _audit(name, seed)


def _write_rows(name: str, seed: int, path: Path) -> None:
    from auditkit.auditing.demo import readmission_table
    from auditkit.report.files import write_atomically

    table = readmission_table(seed, flawed=name != "clean")
    content = table.to_csv(index=False).encode()
    if path.is_file() and path.read_bytes() != content:
        raise InputError(f"{path} exists already, and holds something else. Choose another path.")
    write_atomically(path, content)
    click.echo(f"Wrote {len(table):,} rows to {path}")


def _audit(name: str, seed: int) -> None:
    from auditkit.auditing.audit import audit
    from auditkit.auditing.demo import readmission_study
    from auditkit.report.formats import check_path
    from auditkit.report.terminal import print_summary

    path = f"auditkit-demo-{name}.html"
    check_path(path)
    study = readmission_study(seed, flawed=name != "clean")
    report = audit(**study.arguments)
    report.save(path)
    print_summary(report)
    headline = report.headline
    which, score = (
        "corrected" if headline.corrected else "reported",
        headline.corrected or headline.reported,
    )
    click.echo(
        f"\nTrue AUC on fresh patients, within hospitals: {study.true_score:.3f}; "
        f"{which}: {score.value:.3f} [{score.low:.3f}, {score.high:.3f}]\nFull report: {path}"
    )
