from collections.abc import Iterator, Sequence

from auditkit.analysis.leaks.declarations import declared
from auditkit.analysis.leaks.leak import Leak
from auditkit.analysis.leaks.peeling import Peeling
from auditkit.analysis.leaks.screen import Screen, screen_of
from auditkit.checks.check import check
from auditkit.checks.leakage.asking import available_line
from auditkit.checks.signal import Signal
from auditkit.errors import listing
from auditkit.evaluation.evaluation import Evaluation
from auditkit.evaluation.repairs.columns import DropColumns


@check(
    family="leakage",
    stage="columns",
    about="data",
    needs=("target", "table", "inputs"),
    tests=False,
)
def leaky_feature(evaluation: Evaluation, *, use_names: bool = True) -> Iterator[Signal]:
    """Does a column, its missingness or a small set of columns give the target away?

    Why it matters
    --------------
    A column that is filled in after the outcome predicts it well in a table, and is not there
    when the prediction is needed.

    How it decides
    --------------
    It fails on the target itself, a recoded or monotone copy of it, columns that give it by
    arithmetic, and inputs that `unavailable` or `known_at` show to come too late.

    When it is acceptable
    ---------------------
    The column is known when the prediction is made. List it under `available`.

    How to fix
    ----------
    Retrain without the columns, or rebuild them from what was known at prediction time.
    """
    known, trusted = declared(evaluation)
    screen = screen_of(evaluation, evaluation.features)
    peeling = Peeling(screen, evaluation.roles.target or "", trusted, use_names, known)
    rows = f"{len(screen.y):,} {'sampled ' * (len(screen.y) < len(evaluation.used_rows))}rows"
    if leaks := peeling.run():
        yield _found(evaluation, screen, leaks)
    elif screen.beyond_chance >= 1:
        yield Signal(f"In {rows}, even a perfect predictor could be chance.", "undecided")
    else:
        yield Signal(
            f"In {rows}, no input copies the target, settles it or looks like an effect of it. "
            "A weak leak would not show.",
            "clear",
        )
    if reading := peeling.doubtful():
        name = reading.column
        yield Signal(
            f"Much of the score rests on {name!r}, which shows no other sign of a leak.",
            "note",
            (name,),
            repair=DropColumns((name,)),
            advice=f"If {name!r} is recorded after the outcome, retrain without it.",
            question=_question([name]),
            answer=available_line(evaluation, [name]),
            evidence={"strength_alone": reading.strength},
        )


def _found(evaluation: Evaluation, screen: Screen, leaks: Sequence[Leak]) -> Signal:
    lead, columns = leaks[0], tuple(leak.column for leak in leaks)
    others = [name for name in columns[1:] if repr(name) not in lead.reason]
    also = f"; {listing(others, most=3)} may leak too" if others else ""
    open_to_doubt = [leak.column for leak in leaks if leak.pattern not in ("target", "declared")]
    return Signal(
        f"{lead.column!r} {lead.reason}{also}.",
        "proof" if lead.is_proven else "rule",
        columns,
        repair=DropColumns(columns),
        question=_question(open_to_doubt) if open_to_doubt else None,
        answer=available_line(evaluation, open_to_doubt) if open_to_doubt else None,
        evidence={
            "rows_screened": len(screen.y),
            "leaks": [
                {
                    "column": leak.column,
                    "pattern": leak.pattern,
                    "reason": leak.reason,
                    "strength_alone": screen.alone[leak.column],
                }
                for leak in leaks
            ],
        },
    )


def _question(columns: Sequence[str]) -> str:
    verb = "Is" if len(columns) == 1 else "Are"
    return f"{verb} {listing(columns, most=3)} known when the prediction is made?"
