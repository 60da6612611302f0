"""What a check left open that may inflate the score, though no finding of it counts."""

from dataclasses import dataclass, replace

from auditkit.auditing.judge import Ruling
from auditkit.report.parts import Unrepaired

CUT = "It needs more refits than max_refits has left."


@dataclass(frozen=True)
class Doubt:
    """`is_stopped` if the check crashed, or if the cap kept it from judging a flaw that it saw."""

    left: Unrepaired
    is_stopped: bool


def cut(ruling: Ruling) -> Ruling:
    """A ruling that was made without the refits it asked for: it may flag, but never clear."""
    if ruling.outcome == "info":
        return ruling
    if ruling.is_flagged:
        return replace(ruling, is_cut=True)
    why = ruling.why if "max_refits" in ruling.why else f"{ruling.why} {CUT}"
    return replace(ruling, outcome="inconclusive", why=why, is_cut=True)


def doubt_in(check: str, ruling: Ruling) -> Doubt | None:
    """The doubt in a ruling that was cut, or that saw a flaw and could not say if it matters."""
    if ruling.outcome != "inconclusive" or not (ruling.is_cut or _saw_a_flaw(ruling)):
        return None
    title, reason = ruling.signal.title, ruling.why.removeprefix(ruling.signal.title).strip()
    return Doubt(Unrepaired(check, title, reason), is_stopped(ruling))


def is_stopped(ruling: Ruling) -> bool:
    """Whether only the cap left open a flaw that was seen. The audit must then not pass."""
    return ruling.is_cut and not ruling.is_flagged and _saw_a_flaw(ruling)


def _saw_a_flaw(ruling: Ruling) -> bool:
    return (ruling.pricing is not None or ruling.signal.needs_price) and not ruling.is_excused
