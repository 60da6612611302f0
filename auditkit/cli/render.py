"""`auditkit render`."""

from typing import Any

import click

from auditkit.cli.options import flags_of, given
from auditkit.cli.reporting import Delivery


@click.command()
@click.argument("report", metavar="REPORT.json")
@flags_of(Delivery)
def render(report: str, **flags: Any) -> None:
    """Write a saved report in other formats or, without --out, print its summary."""
    from auditkit.report.report import load_report

    delivery = Delivery.among(given(flags))
    delivery.check()
    delivery.deliver(load_report(report), None if delivery.out else "text")
