"""The compiled bootstrap: each kind of statistic, laid out for the loops that draw it."""

from collections.abc import Callable
from functools import partial

import numpy as np

from auditkit.data.blocks import mapped
from auditkit.data.sample import Array, are_ones
from auditkit.metrics.areas import PrecisionArea, RocArea
from auditkit.metrics.decisions import AtBudget, AtPrecision
from auditkit.metrics.quantile import Quantile
from auditkit.metrics.statistic import Totals, ratio
from auditkit.metrics.sweep import Sweep, Swept
from auditkit.stats.loops import Goal, tally, walk
from auditkit.threads import available_threads, on_threads

_LANES = 64  # The most resamples that one turn of a vectorised loop takes.
_VECTOR = 16  # The last block is padded to whole vectors, so that no scalar loop mops up.
_LARGEST_BLOCK = 512


def resample(statistic: Swept | Quantile | Totals, keys: Array, salts: Array) -> Array:
    """Two lines: the statistic in each resample, and the mass drawn."""
    if isinstance(statistic, Swept):
        return _swept(statistic, keys, salts)
    if isinstance(statistic, Quantile):
        return _quantile(statistic, keys, salts)
    return _totals(statistic, keys, salts)


def _swept(statistic: Swept, keys: Array, salts: Array) -> Array:
    sweep = statistic.sweep
    rows = (mapped(keys.take, sweep.order), sweep.positive, _narrowed(sweep.mass))

    def walked(stops: Array, goal: Goal, level: float = 0) -> Array:
        return _in_blocks(partial(walk, *rows, stops, goal, float(level)), salts)

    if isinstance(statistic, RocArea) and not sweep.has_ties:
        # The curve is a staircase, whose area grows only along the runs of negatives.
        found, tp, fp = walked(_changes_of_class(sweep) & ~sweep.positive, Goal.UNTIED_ROC_AREA)
        whole = tp * fp
    elif isinstance(statistic, RocArea):
        found, tp, fp = walked(_changes_of_class(sweep), Goal.TWICE_ROC_AREA)
        whole = 2 * tp * fp
    elif isinstance(statistic, PrecisionArea):
        found, tp, fp = walked(_ends_with_hits(sweep), Goal.PRECISION_AREA)
        whole = tp
    elif isinstance(statistic, AtPrecision):
        found, tp, fp = walked(_ends_with_hits(sweep), Goal.HITS_AT_PRECISION, statistic.bar)
        whole = tp
    else:
        assert isinstance(statistic, AtBudget)
        found, tp, fp = walked(_changes_of_class(sweep), Goal.HITS_WITHIN_SHARE, statistic.share)
        whole = tp if statistic.of_recall else statistic.share * (tp + fp)
    return np.array([ratio(found, whole).clip(0, 1), tp + fp])


def _ends_with_hits(sweep: Sweep) -> Array:
    """Whether each sorted row ends a group of tied rows that holds a positive."""
    stops: Array = sweep.is_end & sweep.positive
    if sweep.has_ties:
        stops[sweep.is_end] = np.diff(np.cumsum(sweep.positive)[sweep.is_end], prepend=0) > 0
    return stops


def _changes_of_class(sweep: Sweep) -> Array:
    """Where to stop, given that groups of one class in a row count as if they were tied."""
    changes = np.append(sweep.positive[1:] != sweep.positive[:-1], True)
    if not sweep.has_ties:
        return changes
    is_mixed = np.diff(np.cumsum(changes & ~sweep.is_end)[sweep.is_end], prepend=0) > 0
    changes[sweep.is_end] |= is_mixed | np.append(is_mixed[1:], True)
    stops: Array = changes & sweep.is_end
    return stops


def _quantile(statistic: Quantile, keys: Array, salts: Array) -> Array:
    order, every = statistic.order, np.ones(len(keys), dtype=bool)
    rows = (keys[order], every, _narrowed(statistic.mass[order]), every)
    below, drawn, _ = _in_blocks(partial(walk, *rows, Goal.STOPS_BELOW_SHARE, statistic.bar), salts)
    values = statistic.values[order[below.astype(np.int64)]]
    return np.array([np.where(drawn > 0, values, np.nan), drawn])


def _totals(statistic: Totals, keys: Array, salts: Array) -> Array:
    tallies = [*statistic.tallies(statistic.rows), (0, 1.0)]  # The last one is the mass.
    shape = (len(tallies), len(keys))
    bins, amounts = np.empty(shape, dtype=np.uint32), np.empty(shape)
    for line, (its_bins, its_amounts) in enumerate(tallies):
        bins[line], amounts[line] = its_bins, statistic.mass * its_amounts

    def combined(block: Array) -> Array:
        *totals, drawn = tally(keys, bins, amounts, int(statistic.width), block).swapaxes(1, 2)
        return np.array([statistic.combine(*totals).reshape(len(block)), drawn[:, 0]])

    return _in_blocks(combined, salts)


def _narrowed(mass: Array) -> Array:
    """Unweighted rows are summed in 32-bit integers, which doubles the vector lanes.

    A row is drawn at most 8 times, and the sum of two totals must fit.
    """
    return mass.astype(np.int32) if are_ones(mass) and 2 * 8 * len(mass) < 2**31 else mass


def _in_blocks(loop: Callable[[Array], Array], salts: Array) -> Array:
    threads = available_threads()
    size = min(-(-len(salts) // (threads * _LANES)) * _LANES, _LARGEST_BLOCK)
    padded = np.resize(salts, len(salts) + -len(salts) % _VECTOR)
    blocks = [padded[start : start + size] for start in range(0, len(padded), size)]
    return np.concatenate(on_threads(loop, blocks), axis=1)[:, : len(salts)]
