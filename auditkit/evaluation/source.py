"""Where predictions come from: columns of the table, a fitted model, or refits of a model."""

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

from auditkit.data.models import Model, Output
from auditkit.evaluation.cache import Cache

# Enough for the folds of the model as handed in and of a repeated, repaired split.
_MODELS_KEPT = 40
_OUTPUTS_KEPT = 400


@dataclass(eq=False)
class Ration:
    """How many different fits may be made. One that was granted may be asked for again."""

    most: int
    has_refused: bool = False
    granted: frozenset[Hashable] = frozenset()

    def grant(self, fits: Iterable[Hashable]) -> bool:
        """Grant all of these fits, or none."""
        wanted = self.granted.union(fits)
        if len(wanted) > self.most:
            self.has_refused = True
            return False
        self.granted = wanted
        return True


@dataclass(frozen=True, eq=False)
class Source:
    """A model, its output for every table row as the user gave it, or both."""

    model: Model | None = None
    given: Output | None = None
    is_reference: bool = False
    ration: Ration | None = None
    fits: Cache[Model] = field(default_factory=lambda: Cache(_MODELS_KEPT), repr=False)
    outputs: Cache[Output] = field(default_factory=lambda: Cache(_OUTPUTS_KEPT), repr=False)

    @property
    def name(self) -> str:
        if self.given is not None or self.model is None:
            return "the given predictions"
        return "the reference model" if self.is_reference else self.model.name
