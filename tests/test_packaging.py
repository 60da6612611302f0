"""The package keeps off the network, the disk, the compiler and private modules of others."""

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


SMALL = """
import os, sys
import numpy as np
from sklearn.tree import DecisionTreeClassifier

def watch(event, arguments):
    writes = event == "open" and arguments[2] & (os.O_WRONLY | os.O_RDWR)
    if event == "os.mkdir" or (writes and arguments[0] != os.devnull):
        print(event, arguments)

sys.addaudithook(watch)
import auditkit as ak

x, noise = np.random.default_rng(0).normal(size=(2, 300))
table = {"y": x + noise > 0, "x": x, "noise": noise, "group": np.arange(300) % 2}
ak.audit(table, target="y", model=DecisionTreeClassifier(max_depth=3), cv=2, subgroups="group")
print(*{"numba", "shap"} & set(sys.modules))
"""


def test_a_small_audit_loads_no_compiler_and_writes_no_file():
    done = subprocess.run([sys.executable, "-B", "-c", SMALL], capture_output=True, check=True)
    assert done.stdout.strip() == b""


def imported_names(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import | ast.ImportFrom):
            yield from (f"{getattr(node, 'module', '')}.{alias.name}" for alias in node.names)


def test_nothing_private_is_imported():
    paths = Path(auditkit.__file__).parent.rglob("*.py")
    names = {name for path in paths for name in imported_names(path)}
    assert "sklearn.base.clone" in names
    assert {name for name in names if "._" in name} == set()
