"""Each declared subgroup, and each intersection of two, held against the other rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from auditkit.analysis.excess import RELATIVE_FLOOR, errors_of
from auditkit.analysis.gaps import Gap, gap
from auditkit.analysis.groupings import Grouping, grouping
from auditkit.data.sample import Array, Sample, positions_by_code
from auditkit.evaluation.evaluation import Evaluation
from auditkit.metrics.registry import Metric, get

_RANKING_FLOOR = 0.05
_RATE_FLOOR = 0.10


@dataclass(frozen=True)
class Shortfall:
    """How one group fares in one respect, or with no `gap`, that it has too few rows to say.

    Attributes
    ----------
    group
        Its level in each of its columns.
    figure, quantity, floor
        What is measured, what the gap in it is called, and the gap that starts to matter.
    is_excess
        Whether the baseline is what the model's output foretells, rather than the other rows.
    among
        For an intersection, the column whose level the other rows share.
    """

    group: dict[str, str]
    n: int
    figure: str
    quantity: str
    floor: float
    gap: Gap | None
    is_excess: bool = False
    among: str | None = None


def shortfalls(evaluation: Evaluation) -> Iterator[Shortfall]:
    """Every comparison of a group that holds some, but not all, of the rows."""
    sample = evaluation.out_of_fold
    groupings = [grouping(evaluation, [column]) for column in evaluation.roles.subgroups]
    comparer = _Comparer(sample, _yardsticks(evaluation), evaluation.seed)
    for groups in groupings:
        for found in comparer.levels(groups, np.arange(len(sample)), {}).values():
            yield from found
    for first, second in combinations(groupings, 2):
        one_way, other_way = comparer.cells(first, second), comparer.cells(second, first)
        # An intersection has to fare worse than the rest of both of its groups. Otherwise one
        # group's gap would be found again in every intersection that it is part of.
        for (a, b), found in one_way.items():
            if (b, a) in other_way:
                yield from map(_less_certain, found, other_way[b, a])


@dataclass(frozen=True, eq=False)
class _Comparer:
    sample: Sample
    yardsticks: list[tuple[Metric, float]]
    seed: int

    def cells(self, outer: Grouping, inner: Grouping) -> dict[tuple[int, int], list[Shortfall]]:
        """The levels of `inner`, compared within each level of `outer`."""
        return {
            (code, level): found
            for code, rows in enumerate(positions_by_code(outer.codes, len(outer.names)))
            for level, found in self.levels(
                inner, rows, {outer.columns[0]: outer.names[code]}
            ).items()
        }

    def levels(
        self, groups: Grouping, rows: Array, within: dict[str, str]
    ) -> dict[int, list[Shortfall]]:
        """Each level that occurs in these rows, against the rest of them."""
        sample, codes = self.sample.take(rows), groups.codes[rows]
        sizes = Grouping(groups.columns, codes, groups.names).sizes(sample)
        if np.count_nonzero(sizes) < 2:
            return {}
        errors = None if sample.task == "ranking" else errors_of(sample)
        among, found = next(iter(within), None), {}
        for code in np.flatnonzero(sizes).tolist():
            inside = codes == code
            group, n = {**within, groups.columns[0]: groups.names[code]}, int(sizes[code])
            own, others = sample.take(inside), sample.take(~inside)
            found[code] = [
                Shortfall(
                    group,
                    n,
                    metric.name,
                    f"the gap in {metric.name}",
                    floor,
                    gap(own, others, metric, seed=self.seed),
                    among=among,
                )
                for metric, floor in self.yardsticks
            ]
            if errors is not None:
                about = (errors.name, errors.quantity, errors.floor, errors.take(inside).excess())
                found[code].append(Shortfall(group, n, *about, is_excess=True, among=among))
        return found


def _yardsticks(evaluation: Evaluation) -> list[tuple[Metric, float]]:
    """The metrics on which groups are compared, each with its floor."""
    sample = evaluation.out_of_fold
    if sample.task == "multiclass":
        return [(get("accuracy"), _RATE_FLOOR)]
    if sample.task == "binary":
        ranks = [(get("roc_auc"), _RANKING_FLOOR)] * (sample.scores is not None)
        rates = [(get(name), _RATE_FLOOR) for name in ("recall", "false_positive_rate")]
        return ranks + rates * (sample.predictions is not None)
    metric = get("mae") if sample.task == "regression" else evaluation.metric
    if metric.is_loss:
        return [(metric, RELATIVE_FLOOR * abs(metric.compute(sample)) or _RANKING_FLOOR)]
    return [(metric, _RANKING_FLOOR)]


def _less_certain(*pair: Shortfall) -> Shortfall:
    return max(pair, key=lambda found: np.inf if found.gap is None else found.gap.p_value)
