"""The package keeps off the network, and off the private modules of its dependencies."""

import ast
import subprocess
import sys
from pathlib import Path

import auditkit

WATCHED = """
import sys

uses = ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname", "socket.sendto")
sys.addaudithook(lambda event, arguments: event in uses and print(event, arguments))
import auditkit as ak

table = {"y": [0, 1] * 20, "score": [0.2, 0.7, 0.4, 0.3] * 10}
ak.audit(table, target="y", scores="score").save("report.json")
ak.load_report("report.json").save("report.html")
"""


def test_importing_auditing_and_saving_use_no_network(tmp_path):
    command = [sys.executable, "-c", WATCHED]
    assert subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout == b""
    assert (tmp_path / "report.html").exists()


def imported_names(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            yield from (f"{getattr(node, 'module', '')}.{alias.name}" for alias in node.names)


def test_nothing_private_is_imported():
    paths = Path(auditkit.__file__).parent.rglob("*.py")
    names = {name for path in paths for name in imported_names(path)}
    assert "sklearn.base.clone" in names
    assert {name for name in names if "._" in name} == set()
