"""What a check left open that may inflate the score, though no finding of it counts."""

from dataclasses import dataclass, replace

from auditkit.auditing.judge import Ruling
from auditkit.report.parts import Unrepaired

CUT = "It needs more refits than max_refits has left."


@dataclass(frozen=True)
class Doubt:
    """`is_stopped` if a crash or the cap kept the check from deciding, and not its inputs."""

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
    is_seen = (ruling.pricing is not None or ruling.signal.needs_price) and not ruling.is_excused
    if ruling.outcome != "inconclusive" or not (ruling.is_cut or is_seen):
        return None
    title = ruling.signal.title
    return Doubt(Unrepaired(check, title, ruling.why.removeprefix(title).strip()), ruling.is_cut)
