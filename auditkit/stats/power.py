"""How many rows a question needs."""

import math

from auditkit.stats.intervals import critical_value

_POWER = 0.8


def rows_needed(effect: float, error: float, n: int, alpha: float = 0.05) -> int | None:
    """Rows for 80% power against `effect`, given the standard error that `n` rows gave."""
    if not (abs(effect) > 0 and error > 0):
        return None
    errors_apart = critical_value(alpha) + critical_value(2 * (1 - _POWER))
    return math.ceil(n * (errors_apart * error / effect) ** 2)
