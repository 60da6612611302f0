"""One line of a table: two measurements, their ratio and its target."""

from dataclasses import dataclass
from math import inf

HEADER = (
    "| work | auditkit | against | which takes | ratio | target | met | answers checked |\n"
    "|---|---|---|---|---|---|---|---|"
)


@dataclass(frozen=True, kw_only=True)
class Result:
    """`at_least` is a target for theirs / ours, and `at_most` one for ours / theirs.

    An infinite `at_most` shows a cost that has no target.
    """

    work: str
    ours: float
    against: str  # A peer or a smaller run, and how its figure was scaled, if it was.
    theirs: float
    checked: str  # How the answers were shown to agree.
    unit: str = "s"
    at_least: float | None = None
    at_most: float | None = None

    @property
    def ratio(self):
        return self.theirs / self.ours if self.at_most is None else self.ours / self.theirs

    @property
    def met(self):
        """Whether the ratio reaches its target; None without one."""
        if self.at_most is not None:
            return None if self.at_most == inf else self.ratio <= self.at_most
        return None if self.at_least is None else self.ratio >= self.at_least

    def __str__(self):
        bounds = (("≥", self.at_least), ("≤", self.at_most))
        cells = (
            self.work,
            f"{figure(self.ours)} {self.unit}",
            self.against,
            f"{figure(self.theirs)} {self.unit}",
            f"{figure(self.ratio)}×",
            "".join(f"{sign} {bound:,g}×" for sign, bound in bounds if bound not in (None, inf)),
            {True: "yes", False: "**no**", None: ""}[self.met],
            self.checked,
        )
        return f"| {' | '.join(cells)} |"


def figure(value):
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def require(agreed, disagreement):
    """Stop the race, since a ratio between different answers means nothing."""
    if not agreed:
        raise AssertionError(f"The answers differ: {disagreement}")


def same_spread(resampled, reference, n_resamples):
    """Whether a standard error from B resamples is within 5 of its own errors, 1 / sqrt(2B)."""
    return abs(resampled / reference - 1) < 5 / (2 * n_resamples) ** 0.5
