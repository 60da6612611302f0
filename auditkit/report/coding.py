"""Between a report's dataclasses and strict JSON values."""

import math
from collections.abc import Mapping
from dataclasses import MISSING, fields, is_dataclass
from types import NoneType, UnionType
from typing import Any, Literal, get_args, get_origin, get_type_hints

from auditkit.errors import InputError


def encode(value: Any, most: int | None = None) -> Any:
    """Plain JSON values, with null for what is not finite.

    Lists are cut to `most` items, and the full length of a cut `key` is added as `key_total`.
    """
    if is_dataclass(value):
        return {f.name.rstrip("_"): encode(getattr(value, f.name), most) for f in fields(value)}
    if isinstance(value, Mapping):
        totals = {
            f"{key}_total": len(item)
            for key, item in value.items()
            if most and _is_list(item) and len(item) > most
        }
        return {str(key): encode(item, most) for key, item in value.items()} | totals
    if _is_list(value):
        return [encode(item, most) for item in value[:most]]
    if hasattr(value, "item"):
        value = value.item()
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, str | int) else str(value)


def decode(kind: Any, value: Any, where: str = "report") -> Any:
    """Rebuild what `encode` made of a value of this type."""
    origin, arguments = get_origin(kind), get_args(kind)
    if origin is UnionType:
        (present,) = (argument for argument in arguments if argument is not NoneType)
        return None if value is None else decode(present, value, where)
    if is_dataclass(kind):
        return _dataclass(kind, _expect(dict, value, where), where)
    if origin is tuple:
        items = enumerate(_expect(list, value, where))
        return tuple(decode(arguments[0], item, f"{where}[{at}]") for at, item in items)
    if origin is dict:
        pairs = _expect(dict, value, where).items()
        return {key: decode(arguments[1], item, f"{where}.{key}") for key, item in pairs}
    if origin is Literal and value not in arguments:
        raise _damaged(f"{where} is {value!r}")
    if kind is float:
        return math.nan if value is None else _expect(int | float, value, where)
    return _expect(kind, value, where) if kind in (str, int, bool) else value


def _is_list(value: Any) -> bool:
    return isinstance(value, list | tuple) or bool(getattr(value, "ndim", 0))


def _dataclass(kind: Any, stored: dict[str, Any], where: str) -> Any:
    hints, values = get_type_hints(kind), {}
    for spec in fields(kind):
        key = spec.name.rstrip("_")
        if key in stored:
            values[spec.name] = decode(hints[spec.name], stored[key], f"{where}.{key}")
        elif spec.default is MISSING and spec.default_factory is MISSING:
            raise _damaged(f"{where} has no {key!r}")
    return kind(**values)


def _expect(kind: Any, value: Any, where: str) -> Any:
    if not isinstance(value, kind):
        raise _damaged(f"{where} is {value!r:.40}")
    return value


def _damaged(fault: str) -> InputError:
    return InputError(f"This is not a whole auditkit report: {fault}. Run the audit again.")
