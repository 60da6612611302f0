"""The Leak: one column, and why it is thought to give the target away."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Leak:
    """`reason` completes a sentence that starts with the column's name."""

    column: str
    pattern: str
    reason: str
    is_proven: bool = False
