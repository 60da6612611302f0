"""`auditkit verify`."""

from pathlib import Path

import click

from auditkit.cli.options import trust_flag

_MOST_SHOWN = 12


@click.command()
@click.argument("path", metavar="REPORT.json", type=click.Path(path_type=Path))
@trust_flag
def verify(path: Path, trust_model: bool) -> None:
    """Check a report's input hashes, run its audit again, and confirm its figures.

    Inputs are looked for from the current folder, and then from the report's.
    """
    from auditkit.auditing.provenance import versions
    from auditkit.auditing.verification import discrepancies
    from auditkit.report.report import load_report
    from auditkit.stats.notation import plain

    report = load_report(path)
    found = discrepancies(report, [Path(), path.parent], trust_model=trust_model)
    if not found:
        click.echo("Verified: the inputs are unchanged, and running again gives the same report.")
        return
    click.echo("Not verified.")
    for line in found[:_MOST_SHOWN]:
        click.echo(plain(line))
    if len(found) > _MOST_SHOWN:
        click.echo(f"There are {len(found) - _MOST_SHOWN:,} more differences.")
    for name, installed in versions().items():
        if (recorded := report.provenance.get(name)) != installed:
            click.echo(plain(f"The report was made with {name} {recorded}; this is {installed}."))
    raise click.exceptions.Exit(1)
