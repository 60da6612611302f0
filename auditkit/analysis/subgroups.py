"""Each declared subgroup, and each intersection of two, held against the other rows."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from auditkit.analysis.excess import RELATIVE_FLOOR, errors_of, relative_floor
from auditkit.analysis.gaps import Gap, gap
from auditkit.analysis.groupings import Grouping
from auditkit.data.sample import Array, Sample
from auditkit.data.sorting import positions_by_code
from auditkit.evaluation.evaluation import Evaluation
from auditkit.metrics.registry import Metric, get
from auditkit.stats.notation import metric_name

_RANKING_FLOOR = 0.05
_RATE_FLOOR = 0.10
_LEAST_RELATIVE_GAP = 0.10
_SELECTION_RATES = ("recall", "false_positive_rate")
# The `figure`, `quantity`, `floor` and `gap` of a Shortfall.
_Figure = tuple[str, str, float, Gap | None]


@dataclass(frozen=True)
class Shortfall:
    """How one group fares in one respect, or with no `gap`, that it has too few rows to say.

    Attributes
    ----------
    group
        Its level in each of its columns.
    among
        For an intersection, the column whose level the other rows share.
    figure, quantity, floor
        What is measured, what the gap in it is called, and the gap that starts to matter.
    is_excess
        Whether the baseline is what the model's output foretells, rather than the other rows.
    is_selection
        Whether the figure is the share of a class that is predicted positive.
    """

    group: dict[str, str]
    n: int
    among: str | None
    figure: str
    quantity: str
    floor: float
    gap: Gap | None
    is_excess: bool = False

    @property
    def is_selection(self) -> bool:
        return self.figure in map(metric_name, _SELECTION_RATES)


def of_levels(evaluation: Evaluation, groups: Grouping) -> Iterator[Shortfall]:
    """Each level that holds some, but not all, of the rows, against the rest."""
    for found in _levels(evaluation, groups, slice(None), {}).values():
        yield from found


def of_intersections(
    evaluation: Evaluation, first: Grouping, second: Grouping
) -> Iterator[Shortfall]:
    """Each intersection against the rest of either of its groups, whichever it is closer to.

    Held against all other rows, one group's gap would be found again in each of its parts.
    """
    one_way, other_way = _cells(evaluation, first, second), _cells(evaluation, second, first)
    for (a, b), found in one_way.items():
        if (b, a) in other_way:
            yield from map(_less_certain, found, other_way[b, a])


def _cells(
    evaluation: Evaluation, outer: Grouping, inner: Grouping
) -> dict[tuple[int, int], list[Shortfall]]:
    """The levels of `inner`, compared within each level of `outer`."""
    cells = {}
    for code, rows in enumerate(positions_by_code(outer.codes, len(outer.names))):
        within = {outer.columns[0]: outer.names[code]}
        for level, found in _levels(evaluation, inner, rows, within).items():
            cells[code, level] = found
    return cells


def _levels(
    evaluation: Evaluation, groups: Grouping, rows: Array | slice, within: dict[str, str]
) -> dict[int, list[Shortfall]]:
    """Each level that occurs in these rows, against the rest of them."""
    sample, codes = evaluation.out_of_fold.take(rows), groups.codes[rows]
    sizes = replace(groups, codes=codes).sizes(sample)
    if np.count_nonzero(sizes) < 2:
        return {}
    yardsticks, among = _yardsticks(evaluation), next(iter(within), None)
    seen = np.flatnonzero(sizes).tolist()
    excesses = {} if sample.task == "ranking" else _excesses(sample, codes, seen)
    found: dict[int, list[Shortfall]] = {}
    for code in seen:
        group = {**within, groups.columns[0]: groups.names[code]}
        shortfall, inside = partial(Shortfall, group, int(sizes[code]), among), codes == code
        found[code] = [shortfall(*f) for f in _gaps(sample, inside, yardsticks, evaluation.seed)]
        if excesses:
            found[code].append(shortfall(*excesses[code], is_excess=True))
    return found


def _gaps(
    sample: Sample, inside: Array, yardsticks: list[tuple[Metric, float]], seed: int
) -> Iterator[_Figure]:
    own, others = sample.take(inside), sample.take(~inside)
    for metric, floor in yardsticks:
        name = metric_name(metric.name)
        yield name, f"the gap in {name}", floor, gap(own, others, metric, seed=seed)


def _excesses(sample: Sample, codes: Array, seen: list[int]) -> dict[int, _Figure]:
    errors = errors_of(sample)
    about = errors.name, errors.quantity, errors.floor
    return {code: (*about, errors.take(codes == code).excess()) for code in seen}


def _yardsticks(evaluation: Evaluation) -> list[tuple[Metric, float]]:
    """The metrics on which groups are compared, each with its floor."""
    sample = evaluation.out_of_fold
    if sample.task == "multiclass":
        return [(get("accuracy"), _RATE_FLOOR)]
    if sample.task == "binary":
        ranks = [(get("roc_auc"), _RANKING_FLOOR)] * (sample.scores is not None)
        rates = [(get(name), _RATE_FLOOR) for name in _SELECTION_RATES]
        return ranks + rates * (sample.predictions is not None)
    metric, share = evaluation.metric, RELATIVE_FLOOR
    if sample.task == "regression":
        metric, share = get("mae"), relative_floor(sample, least=_LEAST_RELATIVE_GAP)
    if metric.is_loss:
        return [(metric, share * abs(metric.compute(sample)) or _RANKING_FLOOR)]
    return [(metric, _RANKING_FLOOR)]


def _less_certain(*pair: Shortfall) -> Shortfall:
    return max(pair, key=lambda found: np.inf if found.gap is None else found.gap.p_value)
