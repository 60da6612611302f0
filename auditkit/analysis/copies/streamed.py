"""Copies and shared entities among all the rows of tables that stream."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from auditkit.analysis.copies.exact import without_keys
from auditkit.data.columns import is_numeric, is_temporal
from auditkit.data.partitions.hashing import row_hashes, unit_hashes
from auditkit.data.partitions.matching import overlap
from auditkit.data.partitions.sampling import Firsts, Lowest, by_unit, draw
from auditkit.data.partitions.table import Together
from auditkit.data.roles import Roles
from auditkit.data.sample import Array
from auditkit.errors import InputError
from auditkit.evaluation.census import Census
from auditkit.evaluation.large.sampled import Sides

# Larger groups of equal rows are the cells of a coarse table, which a sample must not keep whole.
_MOST_COPIES = 5
_LEAST_KEPT = 0.1


def compared_columns(samples: Sequence[pd.DataFrame], columns: Sequence[str]) -> list[str]:
    """The columns that are not row keys, judged on a sample of each table."""
    check_kinds(samples, columns)
    described = without_keys(pd.concat([rows[list(columns)] for rows in samples])).columns
    # A small sample of serial numbers is too sparse to be told from a quantity, but by its order.
    unordered = [name for name in described if not all(_counts_up(rows[name]) for rows in samples)]
    return unordered or list(described)


def _counts_up(column: pd.Series) -> bool:
    return bool(column.dtype.kind in "iu" and column.is_monotonic_increasing and column.is_unique)


def check_kinds(samples: Sequence[pd.DataFrame], columns: Sequence[str]) -> None:
    for name in columns:
        held = [rows[name] for rows in samples if rows[name].notna().any()]
        plain = [c.cat.categories.to_series() if c.dtype == "category" else c for c in held]
        if len({(is_numeric(column), is_temporal(column)) for column in plain}) > 1:
            raise InputError(
                f"The column {name!r} is {plain[0].dtype} in one table and {plain[1].dtype} in the "
                "other, so no two rows could match. Store it as one type in both."
            )


def across_split(
    sides: Sides, roles: Roles, inputs: Sequence[str], seed: int
) -> tuple[Sides, Census]:
    """Count on all rows, and add to the sample the train rows that its test rows are tied to."""
    test, train = sides.tables["test"], sides.tables["train"]
    held = [sides.drawn[side].rows for side in ("test", "train")]
    compared = compared_columns(held, inputs) if inputs else []
    copies = overlap(test, train, compared) if compared else None
    entities = None
    if roles.entity:
        check_kinds(held, [roles.entity])
        entities = overlap(test, train, [roles.entity], known_only=True)
        entities = replace(entities, total=sides.drawn["test"].total)
    census = Census(tuple(compared), sides.drawn["train"].total / len(held[1]), copies, entities)
    if sides.drawn["train"].is_whole:
        return sides, census
    if roles.entity and entities and entities.rows:
        sides, are_whole = _with_entities(sides, roles.entity, seed)
        census = replace(census, has_whole_entities=are_whole)
    if copies and copies.rows:
        twins = Firsts(tuple(compared), row_hashes(sides.drawn["test"].rows[compared]))
        sides = sides.with_rows("train", [train.fold(twins).rows])
    return sides, census


def _with_entities(sides: Sides, entity: str, seed: int) -> tuple[Sides, bool]:
    """Add the train rows of the sampled test entities, and say whether all of them could be.

    The test sample gives way until they fit, unless that would leave little of it.
    """
    test, size = sides.drawn["test"], sides.streams.sample_rows
    wanted = row_hashes(test.rows[[entity]].dropna())
    admits = partial(_is_among, entity, wanted)
    whole = Lowest(size, partial(by_unit, (entity,), seed), admits)
    thinned = Lowest(size, partial(row_hashes, seed=seed), admits)
    found = sides.tables["train"].fold(Together((whole, thinned, Firsts((entity,), wanted))))
    whole, thinned, firsts = found.parts
    fits = unit_hashes(test.rows[entity], seed) < whole.limit
    if not fits.all() and (fits.sum() < _LEAST_KEPT * size or not test.has_whole_units):
        return sides.with_rows("train", [thinned.rows, firsts.rows]), False
    test = test.only(sides.tables["test"], fits)
    first_rows = firsts.rows[_is_among(entity, row_hashes(test.rows[[entity]]), firsts.rows)]
    sides = replace(sides, drawn={**sides.drawn, "test": test})
    return sides.with_rows("train", [whole.rows, first_rows]), True


def _is_among(column: str, hashes: Array, batch: pd.DataFrame) -> Array:
    return np.asarray(pd.Index(row_hashes(batch[[column]])).isin(hashes))


def within_table(
    sides: Sides, roles: Roles, inputs: Sequence[str], seed: int
) -> tuple[Sides, Census]:
    """For cross-validation: count the rows that have a copy, and sample copies together."""
    table, drawn = sides.tables["test"], sides.drawn["test"]
    compared = compared_columns([drawn.rows], inputs) if inputs else []
    repeated = overlap(table, None, compared) if compared else None
    has_pairs = repeated is None or not repeated.rows
    is_fine = repeated is not None and repeated.rows <= _MOST_COPIES * repeated.distinct
    if not has_pairs and is_fine and not (roles.entity or roles.query):
        levels = [first.columns[0] for first in drawn.firsts]
        labels = [first.columns[0] for first in drawn.firsts if first.are_labels]
        size = sides.streams.sample_rows
        drawn = draw(table, size, seed, unit=compared, levels=levels, labels=labels)
        sides, has_pairs = (
            replace(sides, drawn={**sides.drawn, "test": drawn}),
            drawn.has_whole_units,
        )
    return sides, Census(
        tuple(compared),
        drawn.total / len(drawn.rows),
        repeated=repeated,
        has_whole_copies=has_pairs,
        has_whole_entities=drawn.has_whole_units,
    )
