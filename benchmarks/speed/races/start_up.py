"""Start-up."""

import subprocess
import sys
from functools import partial

from benchmarks.speed.results import Result
from benchmarks.speed.timing import timed

PEERS = ()


def run(small):
    def seconds(statement):
        process = partial(subprocess.run, [sys.executable, "-c", statement], check=True)
        return timed(process, 1 if small else 5)[0]

    yield Result(
        work="`import auditkit` in a new process",
        ours=seconds("import auditkit"),
        against="`import pandas`",
        theirs=seconds("import pandas"),
        at_most=1.5,
        checked="both exit with 0",
    )
