"""The fits that `max_refits` allows, and for whom they are kept."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

Fits = frozenset[Hashable]
# A check, with the columns of the signal that is being priced, or with None while it searches.
Claimant = tuple[str, tuple[str, ...] | None]


@dataclass(eq=False)
class Ration:
    """How many different fits may be made. One that was granted may be asked for again.

    Attributes
    ----------
    kept
        The fits that are set aside for claimants whose turn has not come.
    refused
        The fits that each claimant asked for in vain.
    refusals
        How often any claimant was refused.
    is_open
        Whether any fit is granted that was not before.
    """

    most: int
    granted: Fits = frozenset()
    kept: dict[Claimant, Fits] = field(default_factory=dict)
    refused: dict[Claimant, Fits] = field(default_factory=dict)
    refusals: int = 0
    is_open: bool = True
    _served: Claimant = ("", None)

    def grant(self, fits: Iterable[Hashable]) -> bool:
        """Grant all of these fits, or none."""
        new = frozenset(fits) - self.granted
        if new and not (self.is_open and self._has_room_for(new)):
            self.refused[self._served] = self.refused.get(self._served, frozenset()) | new
            self.refusals += 1
            return False
        self.granted |= new
        return True

    @property
    def is_tight(self) -> bool:
        """Whether a fit was refused, or none is left."""
        return bool(self.refused) or len(self.granted) >= self.most

    def keep(self, claimant: Claimant, fits: Fits) -> None:
        """Set these fits aside, if there is room for all of them."""
        if self._has_room_for(fits):
            self.kept[claimant] = fits

    def serve(self, claimant: Claimant) -> None:
        """Release what was kept for this claimant, and what a check that has ended left unused."""
        ended = self._served[0] if self._served[0] != claimant[0] else None
        self.kept = {c: fits for c, fits in self.kept.items() if c != claimant and c[0] != ended}
        self._served = claimant

    def _has_room_for(self, fits: Fits) -> bool:
        return len(self.granted.union(fits, *self.kept.values())) <= self.most
