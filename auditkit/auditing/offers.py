"""Roles that a table seems to have, offered so that the checks that need them can run."""

from collections.abc import Collection, Iterator

from auditkit.analysis.leaks.undeclared import likely_entity, likely_time
from auditkit.data.declaring import toml_line
from auditkit.evaluation.evaluation import Evaluation
from auditkit.report.parts import Finding

_OFFERS = (
    ("entity-overlap", "entity", likely_entity, "name a patient, user or device"),
    ("temporal-leak", "time", likely_time, "say when each prediction is made"),
)


def offers(evaluation: Evaluation, left_out: Collection[str]) -> Iterator[Finding]:
    for check, role, notice, meaning in _OFFERS if evaluation.has_train else ():
        if check not in left_out and (column := notice(evaluation)) is not None:
            yield Finding(
                check,
                "contamination",
                "info",
                f"{column!r} may {meaning}. It is not declared, so this check did not run.",
                (column,),
                question=f"Does {column!r} {meaning}?",
                answer=toml_line(role, column),
            )
