"""The bootstrap engine: a statistic's value in every resample."""

import numpy as np

from auditkit.data.sample import Array
from auditkit.metrics.averages import Average
from auditkit.metrics.quantile import Quantile
from auditkit.metrics.statistic import Formula, Statistic, Totals, ratio
from auditkit.metrics.sweep import Swept
from auditkit.stats.draws import poisson_draws, resample_salts, unit_keys
from auditkit.stats.units import Units

# Below this many rows times resamples, NumPy finishes before numba has loaded.
COMPILED_FROM = 20_000_000
_SUMS_ARE_QUICKER = 8  # NumPy sums this many draws in the time that it takes to rank one.
_BLOCK = 1 << 17  # Weights held at once. They fit the processor's cache.


def replicates(statistic: Statistic, units: Units, n_resamples: int, seed: int) -> Array:
    """The statistic in each resample, and NaN where it is undefined."""
    keys, copies = map(units.for_rows, (unit_keys(units.keys, seed), units.copies))
    salts = resample_salts(n_resamples, seed)
    return _resample(statistic, keys, copies, salts, len(keys) * n_resamples)[0]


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
    is_large = work >= COMPILED_FROM * (_SUMS_ARE_QUICKER if isinstance(statistic, Totals) else 1)
    if is_large and isinstance(statistic, Swept | Quantile | Totals) and (copies == 1).all():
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
