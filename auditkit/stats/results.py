"""What a measurement returns."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Estimate:
    """A value with its 95% interval. What is undefined is NaN, and `note` says why."""

    value: float
    low: float
    high: float
    standard_error: float
    method: str
    n: int
    note: str | None = None
