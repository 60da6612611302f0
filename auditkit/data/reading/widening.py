"""The one type in which a column is read from Parquet files that store it in several."""

from collections.abc import Mapping
from typing import Any

import pyarrow as pa

_EXACT_IN_A_FLOAT = 2**53


def common_type(
    column: str, schemas: Mapping[str, pa.Schema], footers: Mapping[str, Any]
) -> tuple[pa.DataType, str | None]:
    """The earliest file's type, widened to hold the others, and a note on any that it cannot."""
    types = {n: s.field(column).type for n, s in schemas.items() if s.get_field_index(column) >= 0}
    if len(set(types.values())) == 1:
        return next(iter(types.values())), None
    stats = {name: _statistics(footers[name], column) for name in types}
    # A column without values was given whatever type its writer fancied.
    types = {name: kind for name, kind in types.items() if _has_values(stats[name])} or types
    if any(pa.types.is_integer(kind) and _is_long(stats[name]) for name, kind in types.items()):
        types = {name: kind for name, kind in types.items() if not pa.types.is_floating(kind)}
    if not all(map(pa.types.is_dictionary, types.values())):
        types = {n: t.value_type if pa.types.is_dictionary(t) else t for n, t in types.items()}
    common, *others = dict.fromkeys(types.values())
    clashing = []
    for kind in others:
        pair = [pa.schema([(column, each)]) for each in (common, kind)]
        try:
            common = pa.unify_schemas(pair, promote_options="permissive").field(0).type
        except pa.ArrowException:
            clashing.append(str(kind))
    note = f"Some files store {column!r} as {' or '.join(clashing)}, which is read as {common}."
    return common, note if clashing else None


def _statistics(footer: Any, column: str) -> list[Any]:
    groups = map(footer.row_group, range(footer.num_row_groups))
    chunks = (group.column(at) for group in groups for at in range(group.num_columns))
    return [chunk.statistics for chunk in chunks if chunk.path_in_schema == column]


def _has_values(stats: list[Any]) -> bool:
    return not stats or any(each is None or each.num_values for each in stats)


def _is_long(stats: list[Any]) -> bool:
    known = (each for each in stats if each is not None and each.has_min_max)
    return any(max(-each.min, each.max) > _EXACT_IN_A_FLOAT for each in known)
