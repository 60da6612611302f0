"""Numbers as people write them."""

import pyarrow as pa
import pyarrow.compute as pc

from auditkit.data.reading.raw import Cells, Reading, all_match, every, matching, some

# In lower case. They mean missing among numbers, dates and booleans, and nowhere else.
MISSING_MARKERS = (
    *("na", "n/a", "n.a.", "<na>", "nan", "nat", "null", "none", "missing", "\\n"),
    *("?", ".", "-", "--", "–", "—"),
    *("#n/a", "#div/0!", "#value!", "#num!", "#ref!", "#name?", "#null!"),
)
_CURRENCY = "[$€£¥₹]"
_SPACE = "[ \xa0\u202f]"
_GROUPING = "[ \xa0\u202f'’]"
_EXACT_IN_A_FLOAT = 2**53
# Loose, so that a column of words is turned down before any work is done on it.
NUMBER_LIKE = (
    rf"(?:[-+−(]|{_CURRENCY}{_SPACE}?)*(?:[.,]?\d(?:[\d.,]|{_GROUPING})*(?:[eE][-+]?\d+)?"
    rf"|(?i:inf|infinity))(?:[-)%]|{_SPACE}?{_CURRENCY})*"
)


def plain_numbers(cells: Cells) -> Reading | None:
    """Numbers as programs write them. Codes such as 007, and overlong ids, are not numbers."""
    for kind in (pa.int64(), pa.float64()):
        try:
            cells[:100].cast(kind)
            values = cells.cast(kind)
        except pa.ArrowInvalid:
            continue
        if is_padded(cells) or (kind == pa.float64() and _are_long_ids(cells, values)):
            return None
        return Reading(values)
    return None


def is_padded(cells: Cells) -> bool:
    """Whether some cell starts like 007, or like 0x1F, which Arrow would take for an integer."""
    zeros = pc.and_(pc.greater_equal(cells, "00"), pc.less(cells, "0y"))
    return some(zeros) and some(pc.match_substring_regex(cells.filter(zeros), r"^0[\dxX]"))


def exceeds_floats(values: pa.ChunkedArray) -> bool:
    """Whether a float64 could round some of these numbers, were they whole."""
    bounds = pc.min_max(values).as_py().values()
    return any(abs(bound or 0) >= _EXACT_IN_A_FLOAT for bound in bounds)


def _are_long_ids(cells: Cells, values: pa.ChunkedArray) -> bool:
    return exceeds_floats(values) and all_match(cells, r"[-+]?\d+")


def read_numbers(cells: Cells, decimal: str) -> Reading | None:
    """Read trimmed cells with this decimal mark, or return None unless all are numbers."""
    if not all_match(cells, NUMBER_LIKE):
        return None
    notes: list[str] = []
    cells = _with_leading_minus(_without_currency(cells, notes), notes)
    percent = cells.null_count < len(cells) and every(pc.ends_with(cells, "%"))
    if percent:
        cells = pc.replace_substring_regex(cells, f"{_SPACE}?%$", "")
        notes.append("Percentages in {columns} are read as fractions: 50% is 0.5.")

    point, group = (r"\.", ",") if decimal == "." else (",", r"\.")
    grouped = rf"[1-9]\d{{0,2}}(?:(?:{group}\d\d)*(?:{group}\d{{3}})+|(?:{_GROUPING}\d{{3}})+)"
    number = rf"(?:(?:{grouped}|\d+)(?:{point}\d*)?|{point}\d+)(?:[eE][-+]?\d+)?"
    if not all_match(cells, rf"-?(?:{number}|(?i:inf|infinity))"):
        return None
    if some(pc.match_substring_regex(cells, f"{group}|{_GROUPING}")):
        cells = pc.replace_substring_regex(cells, f"{group}|{_GROUPING}", "")
        notes.append(f"Removed the thousands separators in {{columns}}, with decimal={decimal!r}.")
    if decimal == "," and some(pc.match_substring(cells, ",")):
        cells = pc.replace_substring(cells, ",", ".")
        notes.append("Commas in {columns} are read as decimal marks.")
    if percent:
        # Dividing by 100 would round twice, and 7% would not equal 0.07.
        cells = pc.replace_substring_regex(cells, r"(\d)\.?$", r"\1e-2")
    numbers = plain_numbers(cells)
    return numbers and Reading(numbers.values, tuple(notes))


def _without_currency(cells: Cells, notes: list[str]) -> Cells:
    priced = cells.filter(pc.match_substring_regex(cells, _CURRENCY))
    signs = pc.unique(pc.replace_substring_regex(priced, f".*({_CURRENCY}).*", r"\1")).to_pylist()
    if len(signs) != 1:
        return cells
    notes.append(f"Removed the sign {signs[0]!r} in {{columns}}.")
    cells = pc.replace_substring_regex(cells, f"^([-+−(]?){_CURRENCY}{_SPACE}?", r"\1")
    return pc.replace_substring_regex(cells, rf"{_SPACE}?{_CURRENCY}(\)?)$", r"\1")


def _with_leading_minus(cells: Cells, notes: list[str]) -> Cells:
    if not some(pc.match_substring_regex(cells, r"^[+−(]|-$")):
        return cells
    cells = pc.replace_substring_regex(pc.replace_substring(cells, "−", "-"), r"^\+([\di])", r"\1")
    accounting = r"\((.+)\)|(.+)-"
    negative = matching(cells, accounting)
    # Brackets around every value mark codes, and not losses.
    if some(negative) and not every(negative):
        notes.append("Numbers in brackets or with a minus after them are negative in {columns}.")
        cells = pc.replace_substring_regex(cells, f"^(?:{accounting})$", r"-\1\2")
    return cells
