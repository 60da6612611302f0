"""Rows that are out of time order, among all the rows of tables that stream."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from auditkit.analysis.leaks.declarations import lateness, require_comparable
from auditkit.analysis.splitting import LeakFreeSplit
from auditkit.data.partitions.table import Partitioned
from auditkit.data.roles import Roles
from auditkit.data.sample import Array
from auditkit.data.validation import finite_column
from auditkit.evaluation.census import Census
from auditkit.evaluation.evaluation import Evaluation
from auditkit.evaluation.large.sampled import Sides
from auditkit.evaluation.tables import with_dates_parsed


def with_times(census: Census, sample: Evaluation, sides: Sides, cv: Any) -> Census:
    """The census, with the values that came too late and the test rows that train overtakes."""
    roles, time = sample.roles, sample.roles.time
    if time is None or not census.sampled & {"test", "train"}:
        return census
    tables = {side: sides.tables[side] for side in ("test", "train") if side in sides.tables}
    if timed := [name for name in sample.inputs if name in roles.known_at]:
        counts = sum(_late(table, roles, timed) for table in tables.values())
        census = replace(census, late=dict(zip(timed, np.asarray(counts).tolist(), strict=True)))
    if "train" in tables and sides.drawn["train"].total:
        latest = tables["train"].reduce(partial(_latest, time), np.maximum, -np.inf, [time])
        early = tables["test"].reduce(partial(_earlier, time, latest), np.add, 0, [time])
        return replace(census, overtaken=(int(early), sides.drawn["test"].total))
    is_by_time = isinstance(cv, LeakFreeSplit) and isinstance(cv.time, str) and cv.time == time
    return replace(census, has_foreign_folds=cv is not None and not is_by_time)


def _late(table: Partitioned, roles: Roles, names: list[str]) -> Any:
    wanted = [roles.time, *names, *(roles.known_at[name] for name in names)]
    columns = [column for column in table.template if column in wanted]
    return table.reduce(partial(_late_in_batch, roles, names), np.add, 0, columns)


def _late_in_batch(roles: Roles, names: list[str], batch: pd.DataFrame) -> Array:
    stamps = list(dict.fromkeys(roles.known_at[name] for name in names))
    batch = with_dates_parsed(batch, {roles.time, *stamps})
    for stamp in stamps:
        # A train table may lack the column, and one without values may be of any type.
        if stamp in batch and batch[stamp].notna().any():
            require_comparable(batch[stamp], batch[roles.time])
        else:
            batch = batch.assign(**{stamp: np.nan})
    return np.array([lateness(batch, roles, name) for name in names])


def _times(time: str, batch: pd.DataFrame) -> Array:
    return finite_column(with_dates_parsed(batch, [time]), "time", time)


def _latest(time: str, batch: pd.DataFrame) -> float:
    return float(_times(time, batch).max())


def _earlier(time: str, latest: float, batch: pd.DataFrame) -> int:
    return int((_times(time, batch) < latest).sum())
