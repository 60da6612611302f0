"""Poisson bootstrap weights, as a pure function of (seed, unit, resample).

No weight is stored. Any two computations that agree on a unit's key agree on its weights, so
models are paired and results do not depend on threads or on how rows are partitioned.
"""

import numpy as np
from scipy.special import ndtri, pdtr

from auditkit.data.blocks import mapped
from auditkit.data.partitions.hashing import scrambled
from auditkit.data.sample import Array, are_ones

MULTIPLIERS = (np.uint32(0x7FEB352D), np.uint32(0x846CA68B))
# A hash that exceeds k of these draws its unit k times. More than 8 has probability 1e-6.
# Hashes are read as signed, because AVX2 compares those in one instruction.
POISSON_STEPS = tuple(((pdtr(np.arange(8), 1) - 0.5) * 2**32).astype(np.int32))
_LARGEST_TABULATED = 64


def unit_keys(units: Array, seed: int) -> Array:
    """A well-mixed 32-bit key for each unit."""
    return mapped(lambda some: _mixed(some, 2 * int(seed)), units)


def resample_salts(n_resamples: int, seed: int) -> Array:
    """A well-mixed 32-bit salt for each resample."""
    return _mixed(np.arange(n_resamples), 2 * int(seed) + 1)


def poisson_draws(keys: Array, salts: Array, copies: Array) -> Array:
    """How often each row is drawn (columns) in each resample (lines), as a multiple of `copies`."""
    hashes: Array = salts[:, None] ^ keys
    hashes *= MULTIPLIERS[0]
    hashes ^= hashes >> np.uint32(15)
    hashes *= MULTIPLIERS[1]
    hashes = hashes.view(np.int32)
    draws = np.zeros(hashes.shape, dtype=np.uint8)
    for step in POISSON_STEPS:
        draws += (hashes > step).view(np.uint8)
    if are_ones(copies):
        return draws
    levels = (hashes + 0.5) / 2**32 + 0.5
    return np.where(copies == 1, draws, _poisson_quantiles(levels, copies) / copies)


def _poisson_quantiles(levels: Array, means: Array) -> Array:
    z = ndtri(levels)
    counts: Array = np.round(means + np.sqrt(means) * z + (z**2 - 1) / 6).clip(0)  # Cornish-Fisher
    for mean in np.unique(means[means <= _LARGEST_TABULATED]):
        steps = pdtr(np.arange(3 * _LARGEST_TABULATED), mean)
        counts[:, means == mean] = np.searchsorted(steps, levels[:, means == mean])
    return counts


def _mixed(values: Array, stream: int) -> Array:
    start = _splitmix(np.array([stream % 2**64], dtype=np.uint64))
    return (_splitmix(values.astype(np.uint64) + start) >> np.uint64(32)).astype(np.uint32)


def _splitmix(state: Array) -> Array:
    """SplitMix64's output at these steps (Steele, Lea and Flood, 2014)."""
    return scrambled((state + np.uint64(1)) * np.uint64(0x9E3779B97F4A7C15))
