"""What every reader refuses: a table that is damaged, over a limit, or repeats a name."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager

from auditkit.data.limits import MOST_COLUMNS, MOST_DECOMPRESSED_BYTES, MOST_LINE_BYTES
from auditkit.errors import InputError, listing


def check_width(columns: int, name: str) -> None:
    if columns > MOST_COLUMNS:
        raise InputError(
            f"{name} has {columns:,} columns, over the limit of {MOST_COLUMNS:,}. "
            "Keep the columns that the audit needs, and check that each row is on its own line."
        )


def check_names(names: Iterable[str], name: str) -> None:
    repeated = [column for column, count in Counter(names).items() if count > 1]
    if repeated:
        raise InputError(
            f"{name} has more than one column named {listing(repeated)}. "
            "Give each column its own name."
        )


def check_size(size: int, name: str) -> None:
    if size > MOST_DECOMPRESSED_BYTES:
        raise InputError(
            f"{name} is over the limit of {MOST_DECOMPRESSED_BYTES / 2**30:g} GiB on decompressed "
            "size. Audit a sample of its rows, or load it yourself and pass the table."
        )


def line_too_long(name: str) -> InputError:
    return InputError(
        f"{name} has a row over the limit of {MOST_LINE_BYTES // 2**20} MiB. "
        "Shorten its cells, and check that each row is on its own line."
    )


@contextmanager
def refusing(damage: tuple[type[Exception], ...], fault: str, fix: str) -> Iterator[None]:
    """Turn what a library raises on a damaged file into an error that quotes it."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except damage as error:
        raise InputError(f"{fault} ({error}). {fix}") from error
