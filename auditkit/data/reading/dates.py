"""Dates as people write them."""

import re
from contextlib import suppress
from datetime import datetime, timedelta
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from auditkit.data.read_options import DATE_ORDERS
from auditkit.data.reading.raw import Cells, Reading, all_match, every, some

_MONTH = "(?i:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-zA-Z]{0,6}"
_DAY = "|".join(
    (
        r"\d{4}[-/.]\d\d?[-/.]\d\d?",
        r"\d\d?[-/.]\d\d?[-/.]\d{4}",
        # With a short year and points, 1.2.10 is likelier a version.
        r"\d\d?[-/]\d\d?[-/]\d\d|\d\d\.\d\d\.\d\d",
        rf"\d\d?\.?[- /]?{_MONTH}\.?,?[- /]?(?:\d\d)?\d\d",
        rf"{_MONTH}\.?[- ](?:\d\d?,?[- ])?\d{{4}}",
    )
)
_CLOCK = r"\d\d?:\d\d(?::\d\d(?:[.,]\d+)?)?(?: ?[aApP][mM])?"
_ZONE = r"Z|UTC|GMT|[-+]\d\d(?::?\d\d)?"
DATE_LIKE = rf"(?P<day>{_DAY})(?:(?:T|,? +)(?P<clock>{_CLOCK}) ?(?P<zone>{_ZONE})?)?"

_UNAMBIGUOUS = ("%Y %m %d", "%d %b %Y", "%b %d %Y", "%d %b %y", "%b %Y")
_BY_ORDER = {
    "dmy": ("%d %m %Y", "%d %m %y"),
    "mdy": ("%m %d %Y", "%m %d %y"),
    "ymd": ("%y %m %d",),
}
_TIMESTAMP = pa.timestamp("us")


def date_readings(cells: Cells, declared: str | None) -> dict[str, Reading]:
    """What trimmed cells mean under each order of day, month and year that fits them all."""
    if all_match(cells[:100], r"\d{4}-\d\d-\d\d.*"):
        with suppress(pa.ArrowInvalid):
            return dict.fromkeys(DATE_ORDERS, Reading(cells.cast(_TIMESTAMP)))
    if not all_match(cells, DATE_LIKE):
        return {}
    parts = pc.extract_regex(cells, f"^{DATE_LIKE}$")
    day, clock, zone = (pc.struct_field(parts, name) for name in ("day", "clock", "zone"))
    zoned = pc.not_equal(zone, "")
    times = _each(clock, _time_of_day, pa.duration("us"))
    if times is None or (some(zoned) and not every(zoned)):
        return {}
    times = pc.subtract(times, _each(zone, _offset, pa.duration("us")))
    notes = ["Times in {columns} are converted to UTC."] if some(zoned) else []
    if some(pc.match_substring_regex(day, r"^\d\d?\D.*\D\d\d$")):
        notes.append("Two-digit years in {columns} are taken to lie in 1969 to 2068.")

    orders = [declared] if declared else list(DATE_ORDERS)
    # Hardly anyone puts a short year first, except before dashes.
    if not declared and some(pc.match_substring_regex(day, r"^\d\d?[/.]")):
        orders.remove("ymd")
    days = {order: _each(day, _day, _TIMESTAMP, order) for order in orders}
    return {
        order: Reading(pc.add(values, times), tuple(notes))
        for order, values in days.items()
        if values is not None
    }


def _each(cells: Cells, parse: Any, kind: pa.DataType, *arguments: str) -> Any:
    """Parse each distinct cell once; None if one is not valid."""
    distinct = pc.unique(cells).drop_null()
    try:
        values = [parse(text, *arguments) for text in distinct.to_pylist()]
    except ValueError:
        return None
    return pa.array(values, kind).take(pc.index_in(cells, distinct))


def _day(text: str, order: str) -> datetime:
    words = " ".join(re.findall(r"\d+|[a-zA-Z]{3}(?<![a-zA-Z]{4})", text))
    for spelling in (*_UNAMBIGUOUS, *_BY_ORDER[order]):
        with suppress(ValueError):
            return datetime.strptime(words, spelling)
    raise ValueError(text)


def _time_of_day(text: str) -> timedelta:
    fields = [float(part) for part in re.findall(r"[\d.]+", text.replace(",", "."))]
    hours, minutes, seconds = [*fields, 0, 0, 0][:3]
    half = text[-2:].lower()
    if hours > (12 if half in ("am", "pm") else 24) or minutes > 59 or seconds >= 61:
        raise ValueError(text)
    if half in ("am", "pm"):
        hours = hours % 12 + 12 * (half == "pm")
    return timedelta(hours=hours, minutes=minutes, seconds=seconds)


def _offset(zone: str) -> timedelta:
    digits = re.sub(r"\D", "", zone).ljust(4, "0")
    offset = timedelta(hours=int(digits[:2]), minutes=int(digits[2:]))
    return -offset if zone.startswith("-") else offset
