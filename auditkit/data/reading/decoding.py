"""From the bytes of a text file to UTF-8 with Unix line ends."""

import codecs
import re

from auditkit.data.reading.raw import RawTable
from auditkit.errors import InputError

# The little-endian mark of UTF-32 begins with that of UTF-16, so it comes first.
_BYTE_ORDER_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8",
}
# Western text has its accents apart. Long runs are another script; the pairs are UTF-8.
_NOT_WESTERN = re.compile(rb"[\x80-\xff]{4}|[\xc2\xc3][\x80-\xbf]")
# A table copied from a chat or a README.
_CODE_FENCE = re.compile(rb"```\w*(\n.*\n)```\s*", re.DOTALL)
_CONTROL = re.compile(rb"[\x01-\x08\x0e-\x19]")


def as_utf8(data: bytes, encoding: str | None, table: RawTable) -> bytes:
    marked = next((name for bom, name in _BYTE_ORDER_MARKS.items() if data.startswith(bom)), None)
    encoding = marked or encoding or _guessed(data, table)
    if not (encoding == "utf-8" and data.isascii()):
        try:
            data = data.decode(encoding).removeprefix("\ufeff").encode()
        except UnicodeError as error:
            raise InputError(
                f"{table.name} is not valid {encoding} ({error}). "
                "Pass its encoding, or save it as UTF-8."
            ) from None
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    fenced = _CODE_FENCE.fullmatch(data)
    return fenced[1] if fenced else data


def _guessed(data: bytes, table: RawTable) -> str:
    head = data[:4096]
    for encoding, high_bytes in (("utf-16-le", head[1::2]), ("utf-16-be", head[::2])):
        if len(head) / 4 < high_bytes.count(0) > 0.9 * head.count(0):
            table.note(f"Read as {encoding.upper()}.")
            return encoding
    try:
        if not data.isascii():
            data.decode()
    except UnicodeDecodeError as error:
        if _CONTROL.search(head):
            raise InputError(
                f"{table.name} is not a table in a known format. "
                "Save it as CSV, Parquet, Feather, JSON Lines or .xlsx."
            ) from None
        if _NOT_WESTERN.search(data):
            line = data.count(b"\n", 0, error.start) + 1
            raise InputError(
                f"{table.name} is not UTF-8 at line {line:,}, and does not look like Windows-1252. "
                "Pass encoding, such as 'cp1251' or 'shift_jis', or save it as UTF-8."
            ) from None
        table.note("Not UTF-8, so read as Windows-1252. Pass encoding if it is another.")
        return "cp1252"
    return "utf-8"
