"""Under `max_refits`, find out what the refits are worth before any is spent."""

import math
from collections.abc import Callable
from dataclasses import replace

from auditkit.auditing.selection import Selection
from auditkit.auditing.stages import Proceedings
from auditkit.evaluation.evaluation import Evaluation
from auditkit.evaluation.ration import Claimant
from auditkit.stats.notation import joined


def run_rationed(
    proceedings: Proceedings, selection: Selection, announce: Callable[[str], None]
) -> None:
    """Run the checks, with the refits kept for those that need them most.

    A rehearsal in which every refit is refused shows the flaws, their rough prices, and the fits
    that each asks for. The checks of the "model" stage repair nothing, and get what is left.
    """
    ration = proceedings.reported.source.ration
    if ration and len(ration.granted) < ration.most and proceedings.reported.can_refit:
        rehearsal = Proceedings(proceedings.reported, proceedings.waiver_for)
        repairing = tuple(check for check in selection.checks if check.stage != "model")
        ration.is_open = False
        rehearsal.run(replace(selection, checks=repairing), lambda n: announce(f"rehearsing {n}"))
        asked, ration.refused, ration.is_open = ration.refused, {}, True
        ration.serve(("", None))
        for claimant in _worthiest_first(rehearsal):
            ration.keep(claimant, asked.get(claimant, frozenset()))
    proceedings.run(selection, announce)
    if ration and ration.refused:
        # The corrected score must take the same steps as the prices did.
        ration.is_open = False


def cuts(reported: Evaluation, most: int | None) -> list[str]:
    """A note that names the checks whose refits were refused, if there are any."""
    ration = reported.source.ration
    if not (ration and ration.refused):
        return []
    checks = joined(dict.fromkeys(check for check, _ in ration.refused))
    return [f"max_refits={most} cut refits that {checks} asked for. Raise it to have them made."]


def _worthiest_first(rehearsal: Proceedings) -> list[Claimant]:
    """The prices of flaws, largest first; those that may settle a doubt; and the searches."""
    in_doubt = {result.name for result in rehearsal.results if result.status == "inconclusive"}
    findings = [f for f in rehearsal.findings if f.counts or f.check in in_doubt]
    findings.sort(key=lambda f: (not f.counts, -f.price.inflation.value if f.price else -math.inf))
    searches: list[Claimant] = [(result.name, None) for result in rehearsal.results]
    return [*((finding.check, finding.columns) for finding in findings), *searches]
