"""Exceptions, and the wording that messages and notes share."""

from collections.abc import Iterable
from difflib import get_close_matches


class InputError(ValueError):
    """The input cannot be used. The message names the cause and the fix."""


class UndefinedMetric(ArithmeticError):
    """A metric has no value on these rows. The message says why."""


class CannotScore(Exception):
    """These predictions cannot follow a repair. The message says what they lack."""


class OutOfRefits(CannotScore):
    """The fits that a score needs are more than `max_refits` has left."""


def listing(items: Iterable[object], most: int = 6) -> str:
    """Quote the first few items, and count the rest."""
    quoted = [repr(item) for item in items]
    if len(quoted) > most:
        return f"{', '.join(quoted[:most])} and {len(quoted) - most:,} more"
    if len(quoted) > 1:
        return f"{', '.join(quoted[:-1])} and {quoted[-1]}"
    return quoted[0] if quoted else "none"


def suggestion(name: object, known: Iterable[object]) -> str:
    """Point from a name that was not found to the nearest known one, or to the choices."""
    by_folded = {str(item).casefold(): item for item in known}
    nearest = get_close_matches(str(name).casefold(), by_folded, n=1)
    if nearest:
        return f"Did you mean {by_folded[nearest[0]]!r}?"
    return f"The choices are {listing(by_folded.values(), most=12)}."


def sentences(*notes: str | None) -> str | None:
    """Join the distinct notes that there are."""
    return " ".join(dict.fromkeys(filter(None, notes))) or None
