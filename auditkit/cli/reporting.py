"""What `audit` and `render` do with a report: print it, save it, and set the exit status."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import click

from auditkit.cli.printing import print_json
from auditkit.data.declaring import Declared, setting

if TYPE_CHECKING:
    from auditkit.report.report import Report


@dataclass(frozen=True)
class Delivery(Declared):
    out: tuple[str, ...] = setting("Write the report as .json, .html, .pdf, .md or .xml.", "texts")
    framework: tuple[str, ...] = setting(
        "Map the evidence to a framework, such as eu-ai-act or tripod-ai.", "texts"
    )
    fail_on: Any = setting(
        "The severity from which a finding fails the run; warn by default.",
        default="warn",
        choices=("info", "warn", "fail"),
    )

    def check(self) -> None:
        """Refuse what could not be delivered, before the work of an audit."""
        from auditkit.report.formats import check_path
        from auditkit.report.frameworks import check_frameworks

        check_frameworks(self.framework)
        for path in self.out:
            check_path(path)

    def deliver(self, report: "Report", style: str | None) -> None:
        from auditkit.report.terminal import print_summary

        if style == "json":
            print_json(report)
        elif style == "text":
            print_summary(report)
        for path in self.out:
            report.save(path, framework=self.framework, fail_on=self.fail_on)
            click.echo(f"Wrote {path}", err=True)

    def exit_status(self, report: "Report") -> int:
        from auditkit.report.gate import failures

        if any(result.status == "errored" for result in report.checks):
            return 2
        return 1 if failures(report, self.fail_on) else 0
