"""Ctrl-C ends an audit with its workers, and leaves the files as they were."""

import signal
import subprocess
import sys

import pytest

STUCK_IN_FIT = """
import os, time
from sklearn.base import BaseEstimator

class Stuck(BaseEstimator):
    def fit(self, X, y):
        os.write(1, b"fitting\\n")
        time.sleep(600)

    def predict(self, X):
        raise NotImplementedError

model = Stuck()
"""
# A shell starts its background jobs with the signal ignored, and their children inherit that.
COMMAND = """
import signal
from auditkit.cli import main

signal.signal(signal.SIGINT, signal.default_int_handler)
main()
"""


@pytest.mark.skipif(sys.platform == "win32", reason="sends a POSIX signal")
@pytest.mark.parametrize("n_jobs", [1, 2])
def test_an_interrupt_during_the_fits(tmp_path, n_jobs):
    (tmp_path / "stuck.py").write_text(STUCK_IN_FIT)
    (tmp_path / "t.csv").write_text("x,y\n" + "1,0\n2,1\n" * 20)
    (tmp_path / "report.json").write_text("the last report")
    flags = f"--model stuck:model --trust-model --n-jobs {n_jobs} --out report.json --repaired new"
    with subprocess.Popen(
        [sys.executable, "-B", "-c", COMMAND, "audit", "t.csv", "--target", "y", *flags.split()],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            assert [process.stdout.readline() for _ in range(n_jobs)] == ["fitting\n"] * n_jobs
            process.send_signal(signal.SIGINT)
            # The pipes close only once every process that holds them has ended.
            _, errors = process.communicate(timeout=60)
        finally:
            process.kill()
    assert (process.returncode, errors.strip()) == (130, "Interrupted.")
    assert {path.name for path in tmp_path.iterdir()} == {"stuck.py", "t.csv", "report.json"}
    assert (tmp_path / "report.json").read_text() == "the last report"
