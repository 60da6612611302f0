"""What each option of a metric may be. An option means the same wherever it appears."""

from collections.abc import Callable
from numbers import Integral
from typing import Any

import numpy as np

from auditkit.errors import InputError, listing

_Rule = tuple[Callable[[Any], bool], str]


def _one_of(*choices: str) -> _Rule:
    return (lambda value: value in choices), f"one of {listing(choices)}"


def _is_square(value: Any) -> bool:
    matrix = np.array(value, dtype=float)
    return matrix.ndim == 2 and 1 < len(matrix) == len(matrix.T) and bool(np.isfinite(matrix).all())


_COUNT: _Rule = (lambda value: value > 0 and isinstance(value, Integral)), "a whole number over 0"
_SHARE: _Rule = (lambda value: 0 < value <= 1), "over 0 and at most 1"
_RULES: dict[str, _Rule] = {
    "average": _one_of("macro", "micro", "weighted"),
    "beta": ((lambda value: 0 < value < np.inf), "a number over 0"),
    "bins": _COUNT,
    "bounds": ((lambda value: len(value) == 2 and value[0] < value[1]), "a pair (lowest, highest)"),
    "costs": (_is_square, "a square matrix of numbers, as in [[0, cost_of_fp], [cost_of_fn, 0]]"),
    "direction": _one_of("higher", "lower"),
    "gain": _one_of("exponential", "linear"),
    "k": _COUNT,
    "label": (np.isscalar, "a class"),
    "name": ((lambda value: isinstance(value, str)), "text"),
    "precision": _SHARE,
    "quantile": _SHARE,
    "risk": ((lambda value: 0 < value < 1), "between 0 and 1"),
    "thresholds": ((lambda value: np.ndim(value) == 1 and not np.isnan(value).any()), "numbers"),
    "uses": _one_of("scores", "probabilities", "predictions"),
    "zero_division": (
        (lambda value: value in ("warn", 0, 1) or np.isnan(value)),
        "0, 1, NaN or 'warn'",
    ),
}


def check_option(name: str, value: Any) -> Any:
    """Refuse a value that the option cannot take, and return it as plain Python."""
    accepts, expected = _RULES[name]
    try:
        if accepts(value):
            return tuple(value) if name == "bounds" else np.asarray(value).tolist()
    except (TypeError, ValueError):
        pass
    raise InputError(f"{name} is {value!r}, but must be {expected}.")
