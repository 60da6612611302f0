"""Start-up."""

import subprocess
import sys
from functools import partial
from math import inf

from benchmarks.speed.results import Result
from benchmarks.speed.timing import timed

PEERS = ()


def run(small):
    def seconds(statement):
        process = partial(subprocess.run, [sys.executable, "-c", statement], check=True)
        return timed(process, 1 if small else 5)[0]

    pandas = seconds("import pandas")
    for statement, target in (("import auditkit", 1.5), ("from auditkit import audit", inf)):
        yield Result(
            work=f"`{statement}` in a new process",
            ours=seconds(statement),
            against="`import pandas`",
            theirs=pandas,
            at_most=target,
            checked="both exit with 0",
        )
