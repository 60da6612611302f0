"""Serve one peer: read the folder of a Study from each line, and reply with a line of JSON."""

import json
import os
import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import asdict, replace
from importlib import import_module
from pathlib import Path

import numpy as np
from joblib import parallel_config

from benchmarks.detection.peers.exchange import Answer, Study


def answer(examine: Callable[[Study], Answer], study: Study) -> Answer:
    np.random.seed(0)  # noqa: NPY002 - the only seed of what a peer leaves unseeded
    started = time.process_time()
    try:
        # In this process, so that all the work is timed.
        with warnings.catch_warnings(action="ignore"), parallel_config(backend="sequential"):
            said = examine(study)
    except Exception as error:  # noqa: BLE001 - a peer's crash is a result
        said = Answer([], [f"{type(error).__name__}: {error}"])
    return replace(said, seconds=time.process_time() - started)


def main(module: str) -> None:
    with os.fdopen(os.dup(sys.stdout.fileno()), "w", encoding="utf-8") as replies:
        # Whatever the peer prints must stay out of the replies.
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        examine = import_module(module).examine
        for line in sys.stdin:
            said = answer(examine, Study.read(Path(line.rstrip("\n"))))
            print(json.dumps(asdict(said)), file=replies, flush=True)


if __name__ == "__main__":
    main(sys.argv[1])
