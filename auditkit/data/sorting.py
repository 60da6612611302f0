"""Distinct values and groups of rows, found by sorting."""

import numpy as np

from auditkit.data.sample import Array


def distinct(*parts: Array) -> Array:
    """The numbers in these arrays, none of them NaN, each once and in order.

    Since version 2.3 `np.unique` hashes integers, which on a million takes many times as long.
    """
    ordered = np.sort(np.concatenate(parts))
    return np.append(ordered[:1], ordered[1:][ordered[1:] != ordered[:-1]])


def positions_by_code(codes: Array, n_codes: int | None = None) -> list[Array]:
    """The positions that hold each of the codes 0 to `n_codes` - 1, or each code that occurs."""
    # NumPy sorts 16 bits by radix, several times as fast.
    fit = codes.dtype.kind == "i" and codes.size and -(2**15) <= codes.min() <= codes.max() < 2**15
    order = np.argsort(codes.astype(np.int16) if fit else codes, kind="stable")
    ordered = codes[order]
    if n_codes is None:
        return np.split(order, np.flatnonzero(ordered[1:] != ordered[:-1]) + 1)
    return np.split(order, np.searchsorted(ordered, np.arange(n_codes + 1)))[1:-1]
