import subprocess
import sys

import auditkit as ak

SUITE = """
import pandas as pd, auditkit as ak

def test_model():
    table = pd.DataFrame({"y": [0, 1] * 50, "p": [0.2, 0.7, 0.4, 0.3] * 25})
    ak.audit(table, target="y", scores="p", metric="roc_auc", checks=["no-skill"])
    assert False
"""


def python(*arguments, cwd=None):
    return subprocess.run([sys.executable, *arguments], cwd=cwd, capture_output=True, text=True)


def test_collects_the_reports_of_failing_tests_too(tmp_path):
    (tmp_path / "test_it.py").write_text(SUITE)
    assert python("-m", "pytest", "--auditkit-report", "out", cwd=tmp_path).returncode == 1
    (saved,) = (tmp_path / "out").glob("test_it.py_test_model*.json")
    assert ak.load_report(saved).headline.reported.value == 0.75
    assert saved.with_suffix(".html").exists()


def test_the_plugin_and_the_help_load_no_numeric_library():
    program = (
        "import sys, auditkit.integrations.pytest_plugin, auditkit.cli\n"
        "auditkit.cli.main(['audit', '--help'], standalone_mode=False)\n"
        "sys.exit(bool({'numpy', 'pandas', 'sklearn'} & set(sys.modules)))"
    )
    done = python("-c", program)
    assert (done.returncode, "--pos-label" in done.stdout) == (0, True)
