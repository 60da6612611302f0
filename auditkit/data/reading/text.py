"""Columns that stay text: one spelling for each value, and a word on what may be a surprise."""

import unicodedata
from collections import Counter

import pyarrow as pa
import pyarrow.compute as pc

from auditkit.data.reading.dates import DATE_LIKE
from auditkit.data.reading.numbers import NUMBER_LIKE, is_padded
from auditkit.data.reading.raw import Cells, all_match, excerpt, first, matching, trimmed
from auditkit.data.reading.readings import Column
from auditkit.errors import listing

# Where more letters than this come in both cases, the classes are an alphabet.
_MOST_MISTYPED_LETTERS = 4
_MEASUREMENT = r"-?\d[\d.,]* ?[\pL°][\pL/²³]{0,5}"
# Fewer distinct measurements than this, such as "36 months" and "60 months", are categories.
_FEWEST_MEASUREMENTS = 20


def unified_labels(group: list[Column]) -> list[Cells]:
    """Give the commonest spelling to labels that differ only in case or in how they were typed."""
    replacements = _respellings([column.text for column in group])
    return [_replaced(column, replacements) for column in group]


def _respellings(columns: list[Cells]) -> dict[str, str]:
    counts: Counter[str] = Counter()
    for cells in columns:
        for entry in pc.value_counts(cells).to_pylist():
            if entry["values"] is not None:
                counts[entry["values"]] += entry["counts"]
    commonest: dict[str, str] = {}
    replacements = {}
    for spelling, _ in counts.most_common():
        key = unicodedata.normalize("NFKC", spelling).casefold().removesuffix(".")
        if commonest.setdefault(key, spelling) != spelling:
            replacements[spelling] = commonest[key]
    is_alphabet = sum(len(spelling) == 1 for spelling in replacements) > _MOST_MISTYPED_LETTERS
    return {} if is_alphabet else replacements


def note_lookalikes(column: Column) -> None:
    """Point out a category spelled in two ways. A model may know both, so both are kept."""
    if column.categories is None:
        return
    if pair := next(iter(_respellings([trimmed(column.categories)]).items()), None):
        column.table.note(
            f"Kept {listing(map(excerpt, pair))} apart in {{columns}}, though they look alike.",
            column.name,
        )


def _replaced(column: Column, replacements: dict[str, str]) -> Cells:
    cells = column.text
    if not replacements:
        return cells
    positions = pc.index_in(cells, pa.array(list(replacements), cells.type))
    if found := pc.unique(cells.filter(pc.is_valid(positions))).to_pylist():
        column.table.note(
            f"In {{columns}}, read {listing(map(excerpt, found))} as "
            f"{listing(dict.fromkeys(excerpt(replacements[spelling]) for spelling in found))}. "
            "Pass text_columns to keep them apart.",
            column.name,
        )
    return pc.coalesce(pa.array(list(replacements.values()), cells.type).take(positions), cells)


def note_kept_text(column: Column) -> None:
    table, name = column.table, column.name
    if column.has_blanks:
        table.note(
            "Removed the spaces around values in {columns}. "
            "Pass text_columns if a model knows them with their spaces.",
            name,
        )
    if column.markers:
        table.note(
            f"Kept {listing(column.markers)} as text in {{columns}}. "
            "Pass missing if it stands for a missing value.",
            name,
        )
    if reason := _reason_for_text(column):
        table.note(f"Kept {{columns}} as text, {reason}.", name)


def _reason_for_text(column: Column) -> str | None:
    """Why a column that looks like numbers or dates is not read as such."""
    cells = column.values.drop_null() if column.values.null_count else column.values
    for pattern, kind in ((DATE_LIKE, "date"), (NUMBER_LIKE, "number")):
        if 2 * (pc.sum(matching(cells[:100], pattern)).as_py() or 0) <= len(cells[:100]):
            continue
        odd = pc.invert(matching(cells, pattern))
        count = pc.sum(odd).as_py()
        if not count:
            return _reason_for_lookalikes(column, kind)
        if count <= max(1, len(cells) // 10):
            return (
                f"because of {excerpt(first(cells, odd))!r} ({count:,} of {len(cells):,} values "
                f"are not {kind}s). Correct them or pass missing if it should hold {kind}s"
            )
    if all_match(cells, _MEASUREMENT) and pc.count_distinct(cells).as_py() >= _FEWEST_MEASUREMENTS:
        return "because units follow the numbers. Remove them if it should hold numbers"
    return None


def _reason_for_lookalikes(column: Column, kind: str) -> str:
    if kind == "date":
        if column.dates:
            return "as in the other tables"
        return "because no one order or time zone makes all of its dates valid"
    if is_padded(column.values):
        return "to keep leading zeros"
    if all_match(column.values, r"\d+") and not all_match(column.values, r"\d{1,15}"):
        return "to keep long numbers exact"
    if "." in column.numbers:
        return "as in the other tables"
    return "because its values are not numbers in the file's notation. Pass decimal if they are"
