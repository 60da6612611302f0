"""The bootstrap engine: a statistic's value in every resample."""

import math
from collections.abc import Sequence

import numpy as np

from auditkit.data.sample import Array, are_ones
from auditkit.metrics.averages import Average
from auditkit.metrics.quantile import Quantile
from auditkit.metrics.statistic import Formula, Statistic, Totals, ratio
from auditkit.metrics.sweep import Swept
from auditkit.stats.draws import poisson_draws, resample_salts, unit_keys
from auditkit.stats.units import Units
from auditkit.threads import available_threads, on_threads

# Below this many rows times resamples, NumPy finishes before numba has loaded.
COMPILED_FROM = 20_000_000
_SUMS_ARE_QUICKER = 8  # NumPy sums this many draws in the time that it takes to rank one.
_BLOCK = 1 << 17  # Weights held at once. They fit the processor's cache.


def replicates(
    statistics: Sequence[tuple[Statistic, Units]], n_resamples: int, seed: int
) -> list[Array]:
    """Each statistic in each resample, and NaN where it is undefined. All units have one `keys`."""
    _, shared = statistics[0]
    assert all(units.keys is shared.keys for _, units in statistics)
    keys, salts = unit_keys(shared.keys, seed), resample_salts(n_resamples, seed)

    def resampled(pair: tuple[Statistic, Units]) -> Array:
        statistic, units = pair
        its_keys, copies = map(units.for_rows, (keys, units.copies))
        return _resample(statistic, its_keys, copies, salts, len(its_keys) * n_resamples)[0]

    return on_threads(resampled, statistics, _at_once(statistics, n_resamples))


def _at_once(statistics: Sequence[tuple[Statistic, Units]], n_resamples: int) -> int:
    """How many statistics to resample at the same time, so that no thread waits between them.

    The number divides both the statistics and the threads, so none is left idle. It is 1 unless all
    are compiled sweeps: other statistics hold many bytes a row, or call a user's function.
    """
    are_sweeps = all(
        isinstance(each, Swept) and _is_compiled(each, units.copies, len(each.mass) * n_resamples)
        for each, units in statistics
    )
    return math.gcd(len(statistics), available_threads()) if are_sweeps else 1


def _is_compiled(statistic: Statistic, copies: Array, work: int) -> bool:
    least = COMPILED_FROM * (_SUMS_ARE_QUICKER if isinstance(statistic, Totals) else 1)
    return work >= least and are_ones(copies)


def _resample(
    statistic: Statistic, keys: Array, copies: Array, salts: Array, work: int
) -> tuple[Array, Array]:
    """The values, and the mass drawn as a share of the sample's."""
    if isinstance(statistic, Average):
        total, drawn = np.zeros(len(salts)), np.zeros(len(salts))
        for part in statistic.parts:
            at = slice(None) if part.rows is None else part.rows
            values, shares = _resample(part.statistic, keys[at], copies[at], salts, work)
            weights = part.weight * shares * np.isfinite(values)
            total += weights * np.nan_to_num(values)
            drawn += weights
        return ratio(total, drawn), drawn
    if isinstance(statistic, Swept | Quantile | Totals) and _is_compiled(statistic, copies, work):
        from auditkit.stats.kernel import resample

        values, masses = resample(statistic, keys, salts)
        return values, masses / statistic.mass.sum()
    assert isinstance(statistic, Formula)
    values, masses = np.empty(len(salts)), np.empty(len(salts))
    lines = max(_BLOCK // len(keys), 1)
    for start in range(0, len(salts), lines):
        block = slice(start, start + lines)
        draws = poisson_draws(keys, salts[block], copies)
        values[block], masses[block] = statistic.resampled(draws), draws @ statistic.mass
    return values, masses / statistic.mass.sum()
