"""`pytest --auditkit-report DIR` saves the report of every audit that a test runs.

pytest imports this module at every start, so it imports nothing of weight.
"""

import re
import zlib
from collections.abc import Generator
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from auditkit.auditing.listeners import LISTENERS

if TYPE_CHECKING:
    from auditkit.report.report import Report

_LONGEST_NAME = 120


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("auditkit").addoption(
        "--auditkit-report", metavar="DIR", help="save each audit's report in DIR, as JSON and HTML"
    )


def pytest_configure(config: pytest.Config) -> None:
    if folder := config.getoption("auditkit_report"):
        config.pluginmanager.register(_Collector(config.invocation_params.dir / folder))


class _Collector:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item: pytest.Item) -> Generator[None, object, object]:
        # The checksum keeps apart tests whose names differ only in what a file name cannot hold.
        readable = re.sub(r"[^\w.-]+", "_", item.nodeid)[-_LONGEST_NAME:]
        stem, numbers = f"{readable}-{zlib.crc32(item.nodeid.encode()):08x}", count(1)

        def save(report: "Report") -> None:
            name = f"{stem}-{next(numbers)}"
            for suffix in (".json", ".html"):
                report.save(self.folder / f"{name}{suffix}")

        LISTENERS.append(save)
        try:
            return (yield)
        finally:
            LISTENERS.remove(save)

    # Quoted, since older releases of pytest do not export it, and every run loads this plugin.
    def pytest_terminal_summary(self, terminalreporter: "pytest.TerminalReporter") -> None:
        terminalreporter.write_sep("-", f"auditkit reports: {self.folder}")
