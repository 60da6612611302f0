"""A beam search, on histograms, for the rules under which errors most exceed their expectation."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import reduce
from heapq import nlargest
from itertools import combinations

import numpy as np

from auditkit.analysis.conditions import Binned, Condition
from auditkit.analysis.excess import Errors
from auditkit.analysis.histograms import Histograms
from auditkit.data.sample import Array

_MOST_CONDITIONS = 3
_BEAM = 8
_FEWEST_ROWS = 20
_SMALLEST_SHARE = 0.02
# In standard errors. Some further condition always helps by chance, and then fails to confirm.
_COST_OF_A_CONDITION = 1.1
_NEARLY_AS_BAD = 0.15
_MOST_OVERLAP = 0.25

Rule = tuple[Condition, ...]


@dataclass(frozen=True, eq=False)
class _Candidate:
    rule: Rule
    merit: float


def matching(rule: Rule, columns: Mapping[str, Binned]) -> Array:
    """Which rows meet every condition."""
    return reduce(np.logical_and, (part.is_met(columns[part.column].codes) for part in rule))


def best_rules(errors: Errors, columns: Mapping[str, Binned], rows: Array) -> Iterator[Rule]:
    """Rules that share few rows, best first, judged on the rows of this mask alone."""
    if not rows.any():
        return
    at = np.flatnonzero(rows)
    columns = {name: replace(one, codes=one.codes.take(at)) for name, one in columns.items()}
    amounts, histograms = _amounts(errors, at), Histograms([*columns.values()])
    fewest = max(_FEWEST_ROWS, _SMALLEST_SHARE * amounts[2].sum())

    def refinements(rule: Rule) -> Iterator[_Candidate]:
        inside = np.flatnonzero(matching(rule, columns)) if rule else np.arange(len(at))
        its_amounts = amounts.take(inside, axis=1) if rule else amounts
        largest = its_amounts[2].sum() - fewest
        for column, (total, variance, size) in histograms.totals(inside, its_amounts):
            is_allowed = (size >= fewest) & (size <= largest) & (total > 0)
            if is_allowed.any():
                z = np.where(is_allowed, total / np.sqrt(np.where(is_allowed, variance, 1)), 0)
                merit = z.max() - _COST_OF_A_CONDITION * len(rule)
                yield _Candidate((*rule, column.conditions[z.argmax()]), merit)

    pool: list[_Candidate] = []
    beam: list[Rule] = [()]
    for _ in range(_MOST_CONDITIONS):
        found = {frozenset(new.rule): new for rule in beam for new in refinements(rule)}
        best = nlargest(_BEAM, found.values(), key=lambda candidate: candidate.merit)
        pool += best
        beam = [candidate.rule for candidate in best]
    pool.sort(key=lambda candidate: -candidate.merit)
    rules = (_pruned(candidate.rule, columns, amounts) for candidate in pool)
    yield from distinct(rules, columns)


def _amounts(errors: Errors, rows: Array) -> Array:
    """Three lines: what these rows add to the excess error, to its variance, and to the size."""
    without_output = replace(errors.sample, scores=None, predictions=None)  # It need not be copied.
    errors = replace(errors, sample=without_output).take(rows)
    sample, excess = errors.sample.with_moderate_weights(), errors.actual - errors.expected
    if not sample.classes:
        # One wild error must not decide the search.
        excess = np.minimum(excess, np.quantile(excess, 0.99))
    excess *= sample.mass
    weights = 1.0 if sample.weights is None else sample.weights
    return np.array([excess, sample.mass * weights * errors.variances, sample.observations])


def _pruned(rule: Rule, columns: Mapping[str, Binned], amounts: Array) -> Rule:
    """The rule without the conditions that shut out rows nearly as bad as those they let in."""

    def mean_excess(inside: Array) -> float:
        excess, size = amounts[::2] @ inside.astype(float)
        return float(excess / size) if size else np.inf

    if len(rule) == 1:
        return rule
    meeting = {part: matching((part,), columns) for part in rule}
    inside = reduce(np.logical_and, meeting.values())
    shut_out = {
        shorter: mean_excess(reduce(np.logical_and, (meeting[part] for part in shorter), ~inside))
        for shorter in combinations(rule, len(rule) - 1)
    }
    shorter = max(shut_out, key=shut_out.__getitem__)
    if shut_out[shorter] < _NEARLY_AS_BAD * mean_excess(inside):
        return rule
    return _pruned(shorter, columns, amounts)


def distinct(rules: Iterable[Rule], columns: Mapping[str, Binned]) -> Iterator[Rule]:
    """The first rules, passing over those that restate a better one."""
    chosen: list[Array] = []
    size = np.count_nonzero
    for rule in rules:
        inside = matching(rule, columns)
        # Either of two rules may lie within the other, so the overlap is a share of the smaller.
        if all(
            size(inside & one) <= _MOST_OVERLAP * min(size(inside), size(one)) for one in chosen
        ):
            chosen.append(inside)
            yield rule
