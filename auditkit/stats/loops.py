"""The compiled inner loops of the bootstrap. Importing this loads numba.

Each passes over the rows carrying a block of resamples side by side, which numba vectorises.
"""

from collections.abc import Callable
from enum import IntEnum

import numba
import numpy as np
from numba.extending import register_jitable

from auditkit.data.sample import Array
from auditkit.stats.draws import MULTIPLIERS, POISSON_STEPS

_FIRST, _SECOND = MULTIPLIERS


class Goal(IntEnum):
    """What `walk` accumulates, given its `level`."""

    TWICE_ROC_AREA = 0
    PRECISION_AREA = 1
    HITS_AT_PRECISION = 2
    HITS_WITHIN_SHARE = 3
    STOPS_BELOW_SHARE = 4


def _compiled(loop: Callable[..., Array]) -> Callable[..., Array]:
    compiled: Callable[..., Array]
    try:
        compiled = numba.njit(loop, nogil=True, error_model="numpy", cache=True)
    except RuntimeError:  # Neither the package's folder nor the user's cache can be written.
        compiled = numba.njit(loop, nogil=True, error_model="numpy")
    return compiled


def _draw(key: np.uint32, salt: np.uint32) -> np.int32:
    # numba widens every result to 64 bits. Narrowing each one again doubles the vector lanes.
    mixed = np.uint32(np.uint32(key ^ salt) * _FIRST)
    level = np.int32(np.uint32(mixed ^ (mixed >> np.uint32(15))) * _SECOND)
    times = np.int32(0)
    for step in POISSON_STEPS:
        times = np.int32(times + np.int32(level > step))
    return times


def _add(totals: Array, key: np.uint32, weight: float, salts: Array) -> None:
    if weight == 1:
        for at in range(len(salts)):
            totals[at] += _draw(key, salts[at])
    else:
        for at in range(len(salts)):
            totals[at] += weight * _draw(key, salts[at])


def _update(
    found: Array, goal: Goal, bars: Array, tp: Array, fp: Array, last_tp: Array, last_fp: Array
) -> None:
    """Take in the rows since the last stop. The goal is tested outside the loops, for speed."""
    if goal == Goal.TWICE_ROC_AREA:
        for at in range(len(found)):
            width = np.float64(fp[at]) - np.float64(last_fp[at])
            found[at] += width * (np.float64(tp[at]) + np.float64(last_tp[at]))
            last_tp[at], last_fp[at] = tp[at], fp[at]
    elif goal == Goal.PRECISION_AREA:
        for at in range(len(found)):
            hits = np.float64(tp[at])
            found[at] += (hits - last_tp[at]) * hits / (hits + fp[at] + 1e-300)
            last_tp[at] = tp[at]
    elif goal == Goal.HITS_AT_PRECISION:
        for at in range(len(found)):
            hits = np.float64(tp[at])
            found[at] = hits if hits >= bars[at] * (hits + fp[at]) else found[at]
    elif goal == Goal.HITS_WITHIN_SHARE:
        for at in range(len(found)):
            hits, before = np.float64(tp[at]), np.float64(last_tp[at]) + last_fp[at]
            covered = (bars[at] - before) / (hits + fp[at] - before + 1e-300)
            found[at] += (hits - last_tp[at]) * min(max(covered, 0.0), 1.0)
            last_tp[at], last_fp[at] = tp[at], fp[at]
    else:
        for at in range(len(found)):
            found[at] += np.float64(tp[at]) + fp[at] < bars[at]


register_jitable(_draw)
register_jitable(inline="always")(_add)
register_jitable(_update)


@_compiled
def walk(
    keys: Array, positive: Array, mass: Array, stops: Array, goal: Goal, level: float, salts: Array
) -> Array:
    """The goal's sum over sorted rows, and the positive and negative mass, in each resample."""
    size = len(salts)
    tp, fp = np.zeros(size, mass.dtype), np.zeros(size, mass.dtype)
    last_tp, last_fp = np.zeros(size, mass.dtype), np.zeros(size, mass.dtype)
    found, bars = np.zeros(size), np.full(size, level)
    if goal in (Goal.HITS_WITHIN_SHARE, Goal.STOPS_BELOW_SHARE):
        for row in range(len(keys)):
            _add(tp, keys[row], mass[row], salts)
        for at in range(size):
            bars[at], tp[at] = level * tp[at], 0
    for row in range(len(keys)):
        if positive[row]:
            _add(tp, keys[row], mass[row], salts)
        else:
            _add(fp, keys[row], mass[row], salts)
        if stops[row]:
            _update(found, goal, bars, tp, fp, last_tp, last_fp)
    result = np.empty((3, size))
    for at in range(size):
        result[0, at], result[1, at], result[2, at] = found[at], tp[at], fp[at]
    return result


@_compiled
def tally(keys: Array, bins: Array, amounts: Array, width: int, salts: Array) -> Array:
    """The drawn amounts, by tally, bin and resample. Bins and amounts have a line per tally."""
    totals, times = np.zeros((len(bins), width, len(salts))), np.zeros(len(salts))
    for row in range(len(keys)):
        key = keys[row]
        for at in range(len(salts)):
            times[at] = _draw(key, salts[at])
        for line in range(len(bins)):
            into, amount = totals[line, bins[line, row]], amounts[line, row]
            for at in range(len(salts)):
                into[at] += amount * times[at]
    return totals
