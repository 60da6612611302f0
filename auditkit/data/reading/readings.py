"""The ways in which one column of one file can be read, and the choice between them."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import pyarrow.compute as pc

from auditkit.data.read_options import ReadOptions
from auditkit.data.reading.dates import date_readings
from auditkit.data.reading.numbers import MISSING_MARKERS, plain_numbers, read_numbers
from auditkit.data.reading.raw import (
    Cells,
    RawTable,
    Reading,
    all_match,
    among,
    emptied,
    first,
    some,
    trimmed,
)
from auditkit.errors import InputError

# Plain numbers whose point may separate thousands, as in 1.234.
_IN_DOUBT = r"-?(?:[1-9]\d{0,2}(?:\.\d{3})?|0)"
_MOST_CATEGORIES = 100
_LONGEST_MARKER = max(map(len, MISSING_MARKERS))
_ORDER_WORDS = {"dmy": "day first", "mdy": "month first", "ymd": "year first"}


@dataclass(eq=False)
class Column:
    """One column of one file. Each step of reading it is taken once, and only if needed."""

    table: RawTable
    name: str
    written: Cells
    options: ReadOptions

    @cached_property
    def categories(self) -> Cells | None:
        """The distinct cells, if they are few. Questions about them stand for the whole column."""
        few = pc.count_distinct(self.written[:1000]).as_py() <= _MOST_CATEGORIES
        return pc.unique(self.written) if few else None

    @cached_property
    def has_blanks(self) -> bool:
        cells = self.written if self.categories is None else self.categories
        return not trimmed(cells).equals(cells)

    @cached_property
    def text(self) -> Cells:
        """Trimmed, and without the values that the user declared missing."""
        return self.without_declared(trimmed(self.written) if self.has_blanks else self.written)

    def without_declared(self, cells: Cells) -> Cells:
        declared = self.options.missing_spellings
        return emptied(cells, among(trimmed(cells), declared)) if declared else cells

    @cached_property
    def markers(self) -> list[str]:
        """The spellings of "missing" that occur."""
        if self.categories is None:
            cells = self.text.filter(pc.less_equal(pc.binary_length(self.text), _LONGEST_MARKER))
        else:
            cells = self.without_declared(trimmed(self.categories))
        found = cells.filter(among(pc.ascii_lower(cells), MISSING_MARKERS))
        return sorted(pc.unique(found).to_pylist())

    @cached_property
    def values(self) -> Cells:
        """The text without its missing markers."""
        return emptied(self.text, among(self.text, self.markers)) if self.markers else self.text

    @cached_property
    def plain(self) -> Reading | None:
        """The numbers, if they need no tidying at all: the fast path of clean files."""
        return None if self.options.missing else plain_numbers(self.written)

    @property
    def cells(self) -> Cells:
        """The values, without the work of tidying where they need none."""
        return self.written if self.plain else self.values

    @property
    def is_blank(self) -> bool:
        return bool(self.cells.null_count == len(self.cells))

    @cached_property
    def numbers(self) -> dict[str, Reading]:
        """The numbers under each decimal mark that fits."""
        declared = "." if self.name in self.table.native else self.options.decimal
        plain = self.plain or plain_numbers(self.values)
        if plain and plain.values.type == "int64":
            return dict.fromkeys(".,", plain)
        readings = {}
        if declared != ",":
            readings["."] = plain or read_numbers(self.values, ".")
        if declared == "," or (not declared and (not plain or all_match(self.cells, _IN_DOUBT))):
            readings[","] = read_numbers(self.cells, ",")
        return {mark: reading for mark, reading in readings.items() if reading}

    @cached_property
    def dates(self) -> dict[str, Reading]:
        """The dates under each order that fits."""
        if self.plain and not self.is_blank:
            return {}
        return date_readings(self.cells, self.options.date_order)

    @cached_property
    def booleans(self) -> Reading | None:
        if not all_match(self.values, "(?i:true|false)"):
            return None
        return Reading(pc.equal(pc.utf8_lower(self.values), "true"))

    @property
    def shown_decimal(self) -> str | None:
        """The decimal mark that this column proves its file to use."""
        if len(self.numbers) != 1 or self.name in self.table.native:
            return None
        (mark,) = self.numbers
        marked = (some(pc.match_substring(part, mark)) for part in (self.cells[:100], self.cells))
        return mark if any(marked) else None

    @property
    def shown_order(self) -> str | None:
        return next(iter(self.dates)) if len(self.dates) == 1 else None

    def as_numbers(self, shown: set[str]) -> Reading | None:
        """The numbers, given the decimal marks that other columns show."""
        readings, separator = self.numbers, self.table.separator
        if list(readings) == [","] and not self.options.decimal:
            # Neither a list such as "1,2" beside decimal points, nor an address such as 10.100.100.
            listed = separator == "," and "." in shown
            return None if listed or ("," not in shown and separator != ";") else readings[","]
        if not _differ(readings):
            return next(iter(readings.values()), None)
        if len(shown) == 1:
            return readings[next(iter(shown))]
        # 1.234 is in doubt only where decimal commas are at home.
        points_expected = separator == "," or (separator != ";" and not shown)
        if points_expected and not some(pc.match_substring(self.values, ",")):
            return readings["."]
        raise self._ambiguity("number", "decimal", readings)

    def as_dates(self, shown: set[str]) -> Reading | None:
        """The dates, given the orders that other columns show."""
        readings = self.dates
        order = None if self.options.date_order else self.shown_order
        if _differ(readings):
            order = next(iter(shown)) if len(shown) == 1 else None
            if order not in readings:
                raise self._ambiguity("date", "date_order", readings)
        if order is None:
            return next(iter(readings.values()), None)
        note = f"Dates in {{columns}} are read {_ORDER_WORDS[order]}."
        return Reading(readings[order].values, (note, *readings[order].notes))

    def _ambiguity(self, kind: str, option: str, readings: Mapping[str, Reading]) -> InputError:
        one, *others = (reading.values for reading in readings.values())
        other = next(values for values in others if not values.equals(one))
        where = pc.not_equal(one.cast("string"), other.cast("string"))
        choices = " or ".join(
            f"{option}={choice!r} for {first(reading.values, where).removesuffix(' 00:00:00')}"
            for choice, reading in readings.items()
        )
        return InputError(
            f"{self.table.name}: the {kind} {first(self.values, where)!r} in column {self.name!r} "
            f"is ambiguous. Pass {choices}, or text_columns={self.name!r} to keep it as text."
        )


def _differ(readings: Mapping[str, Reading]) -> bool:
    columns = [reading.values for reading in readings.values()]
    return any(other is not columns[0] and not other.equals(columns[0]) for other in columns)
