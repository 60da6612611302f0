"""Peel suspect columns off a table until the rest is quiet."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from auditkit.analysis.leaks import names
from auditkit.analysis.leaks.contrasts import Reading, contrasts, readings
from auditkit.analysis.leaks.copies import copies, formula
from auditkit.analysis.leaks.dominance import STRONG, dominant_groups, kinship, loss_without
from auditkit.analysis.leaks.leak import Leak
from auditkit.analysis.leaks.screen import Screen
from auditkit.analysis.leaks.traces import telling_blanks, trace_in

_NEAR_COPY = 0.998
_NEAR_COPY_IN_REGRESSION = 0.9995
_MATTERS = 0.02
_WIDE = 8
_WORTH_ASKING = 0.05


@dataclass(eq=False)
class Peeling:
    """A search of a screen's columns. Those in `trusted` stay in every model, unquestioned.

    Leaks hide each other: none seems to matter while another is left. So every column with a
    mark of its own is set aside first, and what they add is measured once, for all of them.
    """

    screen: Screen
    target: str
    trusted: Collection[str]
    use_names: bool
    leaks: list[Leak] = field(default_factory=list)

    def run(self) -> list[Leak]:
        """The leaks that were known at the start, and those found, the surest first."""
        screen = self.screen
        self.leaks += copies(screen, self._open)
        self.leaks += [leak for leak in formula(screen, self._left) if leak.column in self._open]
        proven, before = list(self.leaks), self._left
        marked = [leak for reading in self._ranked if (leak := self._mark(reading))]
        self.leaks += marked
        traces = [trace for name in self._open if (trace := trace_in(screen, screen.columns[name]))]
        self.leaks += [trace.leak for trace in traces]
        is_dominated = self._peel_dominant()
        for trace in traces:
            if not trace.is_surprising(screen, screen.predict(self._left_without(traces))):
                self.leaks.remove(trace.leak)
        if not (proven or is_dominated or self._matter(before)):
            self.leaks = []
        if self.leaks and self.use_names:
            self.leaks += self._namesakes()
            self._peel_dominant()
        return self.leaks

    def doubtful(self) -> Reading | None:
        """The strongest column left, if the score rests on it."""
        for reading in self._ranked[:1]:
            is_strong = reading.strength >= max(STRONG, self.screen.beyond_chance)
            if is_strong and loss_without(self.screen, self._left, [reading]).is_at_least(
                _WORTH_ASKING
            ):
                return reading
        return None

    def _left_without(self, traces):
        return [n for n in self._left if n not in {t.leak.column for t in traces}]

    def _mark(self, reading: Reading) -> Leak | None:
        screen, name = self.screen, reading.column
        near_copy = _NEAR_COPY_IN_REGRESSION if screen.is_regression else _NEAR_COPY
        if reading.strength >= max(near_copy, screen.beyond_chance):
            return Leak(name, "near-copy", f"predicts the target almost perfectly {_how(reading)}")
        if blanks := telling_blanks(screen, screen.columns[name]):
            return blanks
        is_strong = screen.alone[name] >= max(STRONG, screen.beyond_chance)
        if is_strong and not screen.is_regression and self._is_named_late(name):
            return Leak(name, "name", "predicts the target well, and is named like a later record")
        return None

    def _is_named_late(self, name: str) -> bool:
        is_elapsed = self.screen.columns[name].is_ordered and names.suggests_elapsed_time(name)
        is_late = is_elapsed or names.suggests_aftermath(name) or names.extends(name, self.target)
        return self.use_names and is_late

    def _peel_dominant(self) -> bool:
        """Set aside dominant groups, one after another, and say whether there were any."""
        before = len(self.leaks)
        while group := self._dominant():
            self.leaks += group
        return len(self.leaks) > before

    def _dominant(self) -> list[Leak]:
        for group, loss in dominant_groups(self.screen, self._left, self._ranked):
            kinds = {kinship(self.screen, reading.predicted, loss.remaining) for reading in group}
            is_wide = len(self._left) - len(group) >= _WIDE and not self.screen.is_regression
            if kinds == {"effect"}:
                pattern, reason = "echo", "behaves like an effect of the target, and"
            elif is_wide and loss.doubles_errors and "cause" not in kinds:
                pattern, reason = "dominance", ""
            else:
                continue
            reason = f"{reason} predicts it".lstrip() if reason else "predicts the target"
            return [
                Leak(r.column, pattern, f"{reason} {_how(r)} about as well as all the rest do")
                for r in group
            ]
        return []

    def _matter(self, before: Sequence[str]) -> bool:
        """Whether the columns set aside tell a model anything that the rest do not."""
        group = readings(self.screen, self._contrasts, [leak.column for leak in self.leaks])
        if not group:
            return False
        loss = loss_without(self.screen, before, group)
        if any(leak.pattern == "near-copy" for leak in self.leaks):
            return loss.without < _NEAR_COPY
        return loss.is_at_least(0 if loss.doubles_errors else _MATTERS)

    def _namesakes(self) -> list[Leak]:
        """Once a table is known to hold later records, a name and any real signal are enough."""
        stems = [self.target, *(leak.column for leak in self.leaks)]
        return [
            Leak(name, "name", "predicts the target, and is named like a later record")
            for name in self._open
            if self.screen.alone[name] >= self.screen.beyond_chance
            and (names.suggests_aftermath(name) or any(names.extends(name, s) for s in stems))
        ]

    @property
    def _left(self) -> list[str]:
        gone = {leak.column for leak in self.leaks}
        return [name for name in self.screen.columns if name not in gone]

    @property
    def _open(self) -> list[str]:
        return [name for name in self._left if name not in self.trusted]

    @property
    def _ranked(self) -> list[Reading]:
        left = set(self._left)
        pairs = [pair for pair in self._contrasts if pair.partner in left]
        return readings(self.screen, pairs, self._open)

    @cached_property
    def _contrasts(self) -> list[Reading]:
        return contrasts(self.screen)


def _how(reading: Reading) -> str:
    return f"when set against {reading.partner!r}" if reading.partner else "by itself"
