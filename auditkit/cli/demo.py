"""`auditkit demo`."""

import click


@click.command()
@click.argument("name", type=click.Choice(["readmission", "clean"]), default="readmission")
@click.option("--seed", type=click.IntRange(0), default=0, help="Generates another such study.")
def demo(name: str, seed: int) -> None:
    """Audit a generated study whose true score is known.

    "readmission" has a post-outcome column, repeated patients and a site shortcut; "clean" is
    the same study without them. The HTML report goes into the current folder.
    """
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
