"""The user's own bounds on metrics, as one more check."""

import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from auditkit.analysis.groupings import grouping
from auditkit.checks.check import Check, check
from auditkit.checks.scopes import NEEDS_EVERY_ROW, Scope
from auditkit.checks.signal import Signal
from auditkit.data.roles import Roles
from auditkit.data.validation import require_columns
from auditkit.errors import InputError
from auditkit.evaluation.evaluation import Evaluation
from auditkit.metrics.registry import Metric, get
from auditkit.stats.measuring import measure_groups
from auditkit.stats.merged.cells import stand_ins
from auditkit.stats.notation import capital, metric_name, with_interval
from auditkit.stats.results import Estimate

_FORM = re.compile(
    r"(?P<metric>.+?)\s*(?P<sense>>=|<=|\bat least|\bat most)\s*(?P<bound>-?\d*\.?\d+(e-?\d+)?)"
    r"(\s+in every\s+(?P<by>.+))?"
)
_MAXIMA = ("max_error", "error_quantile(quantile=1)", "error_quantile(quantile=1.0)")


@dataclass(frozen=True)
class Requirement:
    metric: Metric
    is_minimum: bool
    bound: float
    by: str | None

    @classmethod
    def parse(cls, text: str) -> "Requirement":
        match = _FORM.fullmatch(str(text).strip())
        if match is None:
            raise InputError(
                f"The requirement {text!r} cannot be read. Write it as 'recall >= 0.8', "
                "'mae <= 3 in every subgroup' or 'f1 >= 0.7 in every COLUMN'."
            )
        is_minimum = match["sense"] in (">=", "at least")
        return cls(get(match["metric"]), is_minimum, float(match["bound"]), match["by"])

    def columns(self, roles: Roles) -> tuple[str, ...]:
        """The columns in each of whose levels it must hold."""
        return roles.subgroups if self.by == "subgroup" else (self.by,) if self.by else ()

    def signals(self, evaluation: Evaluation) -> Iterator[Signal]:
        if self.by is None:
            yield self._judged(evaluation.score(self.metric), "", ())
            return
        columns = self.columns(evaluation.roles)
        if not columns:
            raise InputError("A requirement is about every subgroup. Pass subgroups= too.")
        require_columns(evaluation.table, "a requirement", columns, "the table")
        for column in columns:
            groups = grouping(evaluation, [column])
            estimates = measure_groups(
                evaluation.out_of_fold,
                groups.codes,
                self.metric,
                n_groups=len(groups.names),
                seed=evaluation.seed,
            )
            for name, estimate in zip(groups.names, estimates, strict=True):
                yield self._judged(estimate, f" where {column!r} is {name!r}", (column,))

    def _judged(self, found: Estimate, where: str, columns: tuple[str, ...]) -> Signal:
        subject = f"{capital(metric_name(self.metric.name))}{where}"
        required = f"the required {'minimum' if self.is_minimum else 'maximum'} of {self.bound:g}"
        if math.isnan(found.low + found.high):
            title = f"{subject} cannot be held to {required}. {found.note or ''}".strip()
            return Signal(title, "undecided", columns)
        stated = f"{subject} is {with_interval(found)}, which"
        sign = 1 if self.is_minimum else -1
        least, most = sorted(sign * (limit - self.bound) for limit in (found.low, found.high))
        if least >= 0:
            return Signal(f"{stated} meets {required}.", "clear", columns)
        if most >= 0:
            return Signal(f"{stated} may or may not meet {required}.", "undecided", columns)
        advice = "Improve the model, or change the threshold or the requirement."
        return Signal(
            f"{stated} misses {required}.",
            "proof",
            columns,
            advice=advice,
            evidence={"score": found},
        )


def requirements_check(texts: Sequence[str]) -> Check:
    parsed = [Requirement.parse(text) for text in texts]
    has_maximum = any(each.metric.name in _MAXIMA for each in parsed)
    scope = Scope(
        doubt=lambda e: NEEDS_EVERY_ROW if has_maximum and "test" in e.census.sampled else None,
        cut_by=lambda roles: tuple(dict.fromkeys(c for r in parsed for c in r.columns(roles))),
        fits=lambda e: not any(stand_ins([e.sample], each.metric) for each in parsed),
    )

    @check(family="requirements", needs=("yours",), tests=False, scope=scope)
    def requirements(evaluation: Evaluation) -> Iterator[Signal]:
        """Does the whole 95% interval of each required metric meet its bound?"""
        for requirement in parsed:
            yield from requirement.signals(evaluation)

    return requirements
