"""The compiled bootstrap of ROC AUC and average precision. Importing this loads numba."""

from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
from numba.extending import register_jitable

from auditkit.data.sample import Array
from auditkit.metrics.discrimination import PrecisionArea, RocArea
from auditkit.metrics.statistic import ratio
from auditkit.stats.draws import MULTIPLIERS, POISSON_STEPS

_LANES = 64  # Blocks are padded to a multiple of this, so that no scalar loop mops up.
_LARGEST_BLOCK = 512
_FIRST, _SECOND = MULTIPLIERS


def resample_area(
    statistic: RocArea | PrecisionArea, keys: Array, salts: Array
) -> tuple[Array, Array]:
    """The statistic in each resample, and the mass drawn."""
    sweep, of_precision = statistic.sweep, isinstance(statistic, PrecisionArea)
    unweighted = (sweep.mass == 1).all() and 8 * len(keys) < 2**31
    mass = sweep.mass.astype(np.int32) if unweighted else sweep.mass
    rows = (keys[sweep.order], sweep.positive, mass, _stops(statistic))
    threads = available_threads()
    size = min(-(-len(salts) // (threads * _LANES)) * _LANES, _LARGEST_BLOCK)
    blocks = np.resize(salts, (-(-len(salts) // size), size))
    with ThreadPoolExecutor(threads) as pool:
        results = list(pool.map(lambda block: _compiled(*rows, block, of_precision), blocks))
    area, tp, fp = np.concatenate(results, axis=1)[:, : len(salts)]
    return ratio(area, tp if of_precision else 2 * tp * fp), tp + fp


def available_threads() -> int:
    """numba's setting, which joblib lowers in its workers so that they do not oversubscribe."""
    return int(numba.config.NUMBA_NUM_THREADS)


def _stops(statistic: RocArea | PrecisionArea) -> Array:
    """The sorted rows after which the area must be brought up to date."""
    sweep = statistic.sweep
    positives = np.diff(np.cumsum(sweep.positive)[sweep.ends], prepend=0)
    if isinstance(statistic, PrecisionArea):
        needed = positives > 0
    else:
        # Groups of one class in a row add to the area as if they were tied.
        mixed = (positives > 0) & (positives < np.diff(sweep.ends, prepend=-1))
        changes = (positives[1:] > 0) != (positives[:-1] > 0)
        needed = mixed | np.append(changes | mixed[1:], True)
    stops = np.zeros(len(sweep.order), dtype=bool)
    stops[sweep.ends[needed]] = True
    return stops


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


def _walk(
    keys: Array, positive: Array, mass: Array, stops: Array, salts: Array, of_precision: bool
) -> Array:
    """Walk down the sorted rows once, carrying a block of resamples side by side."""
    size = len(salts)
    tp, fp = np.zeros(size, mass.dtype), np.zeros(size, mass.dtype)
    tp_before, fp_before = np.zeros(size, mass.dtype), np.zeros(size, mass.dtype)
    area = np.zeros(size)
    for row in range(len(keys)):
        key, weight = keys[row], mass[row]
        if positive[row]:
            _add(tp, key, weight, salts)
        else:
            _add(fp, key, weight, salts)
        if stops[row] and of_precision:
            for at in range(size):
                hits = np.float64(tp[at])
                area[at] += (hits - tp_before[at]) * hits / (hits + fp[at] + 1e-300)
                tp_before[at] = tp[at]
        elif stops[row]:
            for at in range(size):
                width = np.float64(fp[at]) - np.float64(fp_before[at])
                area[at] += width * (np.float64(tp[at]) + np.float64(tp_before[at]))
                tp_before[at], fp_before[at] = tp[at], fp[at]
    result = np.empty((3, size))
    for at in range(size):
        result[0, at], result[1, at], result[2, at] = area[at], tp[at], fp[at]
    return result


register_jitable(_draw)
register_jitable(inline="always")(_add)
try:
    _compiled = numba.njit(_walk, nogil=True, error_model="numpy", cache=True)
except RuntimeError:  # Neither the package's folder nor the user's cache can be written.
    _compiled = numba.njit(_walk, nogil=True, error_model="numpy")
