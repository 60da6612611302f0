"""A peer, and the long-lived process that answers for it."""

import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from subprocess import PIPE
from tempfile import TemporaryDirectory, TemporaryFile

from benchmarks import environments
from benchmarks.detection.peers.exchange import Answer, Study

ENVIRONMENTS = {
    "deepchecks": environments.DEEPCHECKS,
    "skore": environments.SKORE,
    "tabaudit": environments.TABAUDIT,
    "targetleak": environments.TARGETLEAK,
}


@contextmanager
def worker(peer: str) -> Iterator[Callable[[Study], Answer]]:
    """A function that puts a Study to the peer, which is imported only once."""
    command = ("-m", f"{__package__}.worker", f"{__package__}.tools.{peer}")
    with TemporaryFile("w+", encoding="utf-8", errors="replace") as printed:
        process = ENVIRONMENTS[peer].start(*command, stdin=PIPE, stdout=PIPE, stderr=printed)

        def ask(study: Study) -> Answer:
            with TemporaryDirectory() as folder, suppress(BrokenPipeError):
                study.write(Path(folder))
                print(folder, file=process.stdin, flush=True)
                if reply := process.stdout.readline():
                    return Answer.parse(json.loads(reply))
            printed.seek(0)
            raise RuntimeError(f"The worker for {peer} stopped:\n{printed.read()[-2000:]}")

        try:
            yield ask
        finally:
            process.kill()
            process.communicate()
