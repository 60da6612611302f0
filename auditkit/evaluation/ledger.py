"""The hold-out ledger: an append-only file with a line of JSON for each scoring."""

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path

from auditkit.errors import InputError
from auditkit.evaluation.evaluation import Evaluation
from auditkit.evaluation.scorings import Scoring, scoring_of

FORMAT = 1
_VERSION_KEY = "auditkit_ledger"
_OPENING = f'{{"{_VERSION_KEY}":'.encode()


@dataclass(frozen=True)
class Ledger:
    """A ledger's scorings, and how many of its lines were cut short by a crash."""

    scorings: tuple[Scoring, ...]
    torn_lines: int


def record(evaluation: Evaluation) -> None:
    """Add a scoring to the evaluation's ledger, unless it is there or is the reference model's."""
    path = evaluation.roles.ledger
    if path is None or evaluation.source.is_reference:
        return
    scoring = scoring_of(evaluation)
    if scoring not in read_ledger(path).scorings:
        append(path, scoring)


def append(path: str | os.PathLike[str], scoring: Scoring) -> None:
    """Add a line in one appending write, which the system does not interleave with another.

    The line break comes first, so that a line left torn by a crash never swallows the next.
    """
    entry = json.dumps({_VERSION_KEY: FORMAT, **asdict(scoring)}, separators=(",", ":"))
    line = f"\n{entry}".encode()
    try:
        with Path(path).open("ab", buffering=0) as file:
            if file.write(line) < len(line):
                raise OSError("the disk is full")
            os.fsync(file.fileno())
    except OSError as error:
        raise InputError(
            f"The ledger {path} cannot be written: {error.strerror or error}. Pass another path."
        ) from error


def read_ledger(path: str | os.PathLike[str]) -> Ledger:
    """Read a ledger. One that does not exist yet is empty."""
    try:
        content = Path(path).read_bytes()
    except FileNotFoundError:
        content = b""
    except OSError as error:
        raise InputError(
            f"The ledger {path} cannot be read: {error.strerror or error}. Pass a file."
        ) from error
    # After a power cut, a file system may leave zeros where the last write should be.
    lines = enumerate((line.strip(b"\0\r ") for line in content.split(b"\n")), 1)
    entries = [_parsed(line, f"Line {number:,} of {path}") for number, line in lines if line]
    return Ledger(tuple(filter(None, entries)), entries.count(None))


def _parsed(line: bytes, where: str) -> Scoring | None:
    """The line's scoring, or None if the line is only the start of one."""
    refusal = f"{where} is not an entry of a ledger. Pass a ledger, or the path of a new file."
    if not _OPENING.startswith(line[: len(_OPENING)]):
        raise InputError(refusal)
    try:
        entry = json.loads(line)
    except ValueError:
        return None
    if (version := entry[_VERSION_KEY]) != FORMAT:
        raise InputError(
            f"{where} has format {version!r}, and this release reads {FORMAT}. Upgrade auditkit."
        )
    try:
        return Scoring(
            str(entry["labels"]),
            str(entry["predictions"]),
            str(entry["metric"]),
            float(entry["value"]),
            list(map(str, entry["marks"])),
            {mark: list(map(float, moves)) for mark, moves in entry["sketches"].items()},
        )
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise InputError(refusal) from error
