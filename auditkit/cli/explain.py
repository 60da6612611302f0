"""`auditkit explain`."""

from itertools import groupby

import click

from auditkit.errors import InputError, suggestion


@click.command()
@click.argument("name", metavar="[CHECK]", required=False)
def explain(name: str | None) -> None:
    """Say what a check looks for and how it decides, or list the checks."""
    from auditkit.checks.catalogue import built_in_checks

    checks = built_in_checks()
    if name is None:
        for family, members in groupby(checks.values(), key=lambda check: check.family):
            click.secho(family, bold=True)
            for check in members:
                click.echo(f"  {check.name:<24}{check.asks}")
        return
    if name not in checks:
        raise InputError(f"There is no check {name!r}. {suggestion(name, checks)}")
    check = checks[name]
    click.secho(f"{name} ({check.family})", bold=True)
    click.echo(f"\n{check.doc}")
    needs = [f"- {need.lacking}" for need in check.needs]
    defaults = [f"- {key} = {value!r}" for key, value in check.defaults.items()]
    for heading, lines in (("Needs", needs), ("Settings", defaults)):
        if lines:
            click.echo("\n".join(["", heading, "-" * len(heading), *lines]))
