"""The false-alarm budget: how often an audit of clean data may warn."""

from collections.abc import Iterable

from auditkit.checks.catalogue import built_in_checks
from auditkit.checks.check import Check
from auditkit.evaluation.evaluation import Evaluation

# Of the 5% that is promised, the other 1% is left for rules, which have no p-value.
BUDGET = 0.04


def shares(checks: Iterable[Check], evaluation: Evaluation) -> dict[str, float]:
    """Each check's significance level.

    It depends only on which built-in checks these inputs allow, so that skipping a check, or
    adding one's own, changes no other result.
    """
    testing = [c for c in built_in_checks().values() if c.tests and not c.lacking(evaluation)]
    fixed = [check.alpha for check in testing if check.alpha is not None]
    equal = (BUDGET - sum(fixed)) / max(len(testing) - len(fixed), 1)
    return {check.name: check.alpha or equal for check in checks}
