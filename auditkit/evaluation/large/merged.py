"""An Evaluation of all the test rows, as cells. It can be scored and sliced, but not repaired."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from math import prod
from typing import Any

import numpy as np
import pandas as pd

from auditkit.data.columns import is_numeric, numbers
from auditkit.data.given import given_output
from auditkit.data.labels import Labels
from auditkit.data.levels import MISSING, cuts, levels
from auditkit.data.limits import MOST_SUBGROUP_LEVELS
from auditkit.data.models import Model, Output
from auditkit.data.partitions.hashing import row_hashes
from auditkit.data.roles import Roles
from auditkit.data.sample import Array, Sample
from auditkit.errors import InputError
from auditkit.evaluation.evaluation import Evaluation
from auditkit.evaluation.headline import headline_metric
from auditkit.evaluation.large.sampled import Sides
from auditkit.evaluation.rows import decided
from auditkit.evaluation.source import Source
from auditkit.evaluation.splits import NO_ROWS, Split
from auditkit.stats.merged.cells import Cells
from auditkit.stats.merged.merging import Scorer, merge_rows


@dataclass(frozen=True, eq=False, kw_only=True)
class Merged(Evaluation):
    """Its table has a row for each cell, and holds only the columns that the cells are cut by."""

    cells: Cells

    @cached_property
    def sample(self) -> Sample:
        return self.cells


def can_merge(evaluation: Evaluation, sides: Sides) -> bool:
    """Whether some test rows are not held, and their output can be had and merged."""
    is_one_model = not evaluation.refits and len(evaluation.splits) == 1
    is_merged = evaluation.labels.task != "ranking" and evaluation.roles.query is None
    return is_one_model and is_merged and not sides.drawn["test"].is_whole


def merged_evaluations(
    evaluation: Evaluation,
    sides: Sides,
    cut_by: Sequence[tuple[str, ...]],
    *,
    metric: Any = None,
    bins: int = 4,
) -> dict[tuple[str, ...], Merged]:
    """In one pass, all test rows as a whole, under (), and as cut by each set of columns.

    A set that makes too many groups is left out.
    """
    roles, source, held = evaluation.roles, evaluation.source, evaluation.sample
    rows, tidied = sides.drawn["test"].rows, evaluation.table.take(held.identities)
    named = dict.fromkeys(column for columns in cut_by for column in columns)
    coders = {name: _Coder.of(rows[name], tidied[name], bins) for name in named}
    ways = [_Grouper(tuple(coders[name] for name in by)) for by in dict.fromkeys([(), *cut_by])]
    ways = [way for way in ways if prod(c.n_seen for c in way.coders) <= MOST_SUBGROUP_LEVELS]
    model = None if source.given else source.model
    read = _Outputs(roles, evaluation.labels, model, evaluation.inputs if model else ())
    scorer = Scorer(read, roles.sample_weight, roles.counts, roles.entity)
    needed = ("target", "scores", "predictions", "sample_weight", "counts", "entity")
    columns = [name for role, name in roles.named_columns() if role in needed]
    groupers = [(way, way(rows)) for way in ways]
    found = merge_rows(
        sides.tables["test"], [*columns, *read.inputs, *named], scorer, [held], groupers
    )
    chosen, why = headline_metric(found[0][0].finest, metric, roles.costs)
    evaluation = replace(evaluation, metric=chosen, why_metric=why)
    return {
        tuple(coder.column for coder in way.coders): _as_merged(evaluation, cells, way)
        for way, (cells,) in zip(ways, found, strict=True)
    }


def _as_merged(evaluation: Evaluation, cells: Cells, grouper: "_Grouper") -> Merged:
    table = grouper.table(cells.groups)
    kept = {field.name: getattr(evaluation, field.name) for field in fields(Evaluation)}
    own = {
        "table": table,
        "origins": table[[]],
        "y": cells.y,
        "inputs": (),
        "splits": (Split(NO_ROWS, np.arange(len(cells))),),
        "validation": NO_ROWS,
        "source": Source(given=Output(cells.scores, cells.predictions)),
    }
    return Merged(**(kept | own), cells=cells)


@dataclass(frozen=True, eq=False)
class _Outputs:
    """Reads a batch's labels, and its columns of output or else what the model makes of it."""

    roles: Roles
    labels: Labels
    model: Model | None
    inputs: tuple[str, ...]

    def __call__(self, batch: pd.DataFrame) -> list[Sample]:
        roles, labels, batch = self.roles, self.labels, batch.reset_index(drop=True)
        y = labels.encode(batch[roles.target]) if roles.target else np.zeros(len(batch))
        if self.model is not None:
            output: Output | None = self.model.predict(batch[list(self.inputs)], labels)
        else:
            output = given_output(batch, roles, labels, np.arange(len(batch)))
        assert output is not None
        predicted = decided(labels.task, roles.threshold, output.scores, output.predictions)
        return [Sample(labels.task, y, output.scores, predicted, labels.classes)]


@dataclass(frozen=True, eq=False)
class _Coder:
    """The levels that a column has in the sample, for any batch. The last is that of no value.

    Numbers are cut at `edges`. Other values are looked up by their hashes in `known`.
    """

    column: str
    names: tuple[str, ...]
    n_seen: int
    edges: Array | None
    known: pd.Series

    @classmethod
    def of(cls, stored: pd.Series, tidied: pd.Series, bins: int) -> "_Coder":
        coded, seen = levels(tidied, bins=bins)
        names = seen if tidied.isna().any() else (*seen, MISSING * (1 + (MISSING in seen)))
        known = pd.Series(coded, index=row_hashes(stored.to_frame()))
        known = known[~known.index.duplicated()]
        is_cut = is_numeric(stored) and len(known) > len(seen)
        return cls(
            str(stored.name), names, len(seen), cuts(tidied, bins)[0] if is_cut else None, known
        )

    def __call__(self, batch: pd.DataFrame) -> Array:
        column = batch[self.column]
        if self.edges is not None:
            coded = np.searchsorted(self.edges, numbers(column), side="right")
            return np.where(column.isna(), len(self.names) - 1, coded)
        at = self.known.index.get_indexer(row_hashes(column.to_frame()))
        if (at < 0).any():
            raise InputError(
                f"The column {self.column!r} has over {MOST_SUBGROUP_LEVELS} levels. If it names a "
                "patient, user or device, pass it as entity=; otherwise merge its rare values."
            )
        return np.asarray(self.known.to_numpy()[at])


@dataclass(frozen=True, eq=False)
class _Grouper:
    coders: tuple[_Coder, ...]

    def __call__(self, batch: pd.DataFrame) -> Array:
        groups = np.zeros(len(batch), dtype=np.int64)
        for coder in self.coders:
            groups = groups * len(coder.names) + coder(batch)
        return groups

    def table(self, groups: Array) -> pd.DataFrame:
        """The levels that these groups stand for."""
        table = pd.DataFrame(index=pd.RangeIndex(len(groups)))
        for coder in reversed(self.coders):
            groups, coded = np.divmod(groups, len(coder.names))
            names = coder.names[: max(coder.n_seen, coded.max() + 1)]
            table[coder.column] = pd.Categorical.from_codes(coded, names)
        return table
