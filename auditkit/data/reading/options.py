"""What a user can declare about a file, where the file alone does not settle it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from auditkit.errors import InputError, suggestion

DATE_ORDERS = ("dmy", "mdy", "ymd")


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """The options of `read_table`. Whatever is left out is worked out from the file."""

    separator: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    date_order: str | None = None
    header_line: int | None = None
    sheet: str | None = None
    missing: Sequence[str] = ()
    text_columns: Sequence[str] = ()

    def __post_init__(self) -> None:
        for name in ("missing", "text_columns"):
            given = getattr(self, name)
            values = [given] if isinstance(given, str | int | float) else given or ()
            object.__setattr__(self, name, tuple(map(str, values)))
        if self.separator in ("tab", "\\t"):
            object.__setattr__(self, "separator", "\t")
        if self.separator is not None and not _is_separator(self.separator):
            raise InputError(
                f"separator is {self.separator!r}. Pass one ASCII character, such as ';', or 'tab'."
            )
        for name, choices in (("decimal", (".", ",")), ("date_order", DATE_ORDERS)):
            value = getattr(self, name)
            if value is not None and value not in choices:
                raise InputError(f"{name} is {value!r}. {suggestion(value, choices)}")
        line = self.header_line
        if line is not None and (not isinstance(line, int) or line < 0):
            raise InputError(
                f"header_line is {line!r}. Pass a line counted from 1, or 0 for no header."
            )
        if self.encoding is not None:
            try:
                "a".encode(self.encoding)
            except LookupError:
                raise InputError(
                    f"{self.encoding!r} is not an encoding. Pass one such as 'utf-8' or 'cp1252'."
                ) from None

    @property
    def missing_spellings(self) -> list[str]:
        """The declared missing values, with -999 also as a column of floats would have it."""
        whole = [value for value in self.missing if re.fullmatch(r"-?\d+", value)]
        return [*self.missing, *(f"{value}{mark}0" for value in whole for mark in ".,")]


def _is_separator(value: object) -> bool:
    return isinstance(value, str) and len(value) == 1 and value.isascii() and value not in '"\r\n\0'
