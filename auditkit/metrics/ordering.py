"""The sort behind every metric of ranks, and the quantiles that can do without it."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from auditkit.data.blocks import Derived, blocks, mapped
from auditkit.data.sample import Array, is_broadcast
from auditkit.data.sorting import sort_in_place


def ascending(values: Array) -> tuple[Array, Array]:
    """The positions of the values from the least up, and whether each ends a run of ties."""
    return _sorted(values, 1.0)


def descending(values: Array) -> tuple[Array, Array]:
    """The same from the greatest down. Either way, ties keep their order."""
    return _sorted(values, -1.0)


def quantiles(values: Array | Derived, mass: Array, shares: ArrayLike) -> Array:
    """For each share, the least value that so much of the mass does not exceed."""
    bars = np.asarray(shares, dtype=float)
    if mass.min() == mass.max():
        return at_ranks(values, np.ceil(bars * len(mass)).astype(np.int64).clip(1, len(mass)) - 1)
    order = ascending(values[:])[0]
    below = mapped(mass.take, order)
    np.cumsum(below, out=below)
    # Rows without mass are no one's quantile.
    at = np.searchsorted(below, np.maximum(bars.clip(max=1) * below[-1], np.nextafter(0, 1)))
    return values[order[np.ravel(at)]].reshape(bars.shape)


def at_ranks(values: Array | Derived, ranks: Array) -> Array:
    """`np.sort(values)[ranks]`, sorting only the values near those ranks.

    A block's worth of rows shows which to keep (Floyd and Rivest, 1975). If it misleads, all are.
    """
    first, last, each = ranks.min(), ranks.max(), blocks(len(values))
    if (step := len(each)) > 1:
        glance = np.concatenate([[-np.inf], np.sort(values[::step]), [np.inf]])
        margin = 2 * math.isqrt(len(glance))  # Four standard errors of a rank, at least.
        low, high = glance.take([first // step - margin, last // step + margin], mode="clip")
        kept, passed, reached = [], 0, 0
        for some in (values[block] for block in each):
            is_passed, is_reached = some < low, some <= high
            passed += int(np.count_nonzero(is_passed))
            reached += int(np.count_nonzero(is_reached))
            kept.append(some[is_reached & ~is_passed] if low < high else some[:0].copy())
        if passed <= first and last < reached:
            if low == high:  # However many rows tie there, none need be kept.
                return np.full(ranks.shape, low, kept[0].dtype)
            return np.asarray(np.sort(np.concatenate(kept))[ranks - passed])
    return np.asarray(np.sort(values[:])[ranks])


def _sorted(values: Array, sign: float) -> tuple[Array, Array]:
    """`argsort` chases positions through memory, and slows once they outgrow the cache. So each
    position replaces the last bits of its value, and those integers are sorted in place.
    """
    size = len(values)
    dtype = np.int32 if size < 2**31 else np.int64  # Narrow, as a sample keeps its order.
    if is_broadcast(values):  # As from a constant baseline.
        return np.arange(size, dtype=dtype), np.append(np.zeros(size - 1, dtype=bool), True)
    last_bits = (1 << size.bit_length()) - 1
    keys, is_exact = _keys(values, sign, last_bits)
    sort_in_place(keys)
    order: Array = keys.astype(dtype)  # The positions fit, so only bits of the values are lost.
    order &= last_bits
    keys &= ~last_bits
    # Only neighbours whose remaining bits agree can be tied, or out of order.
    is_end = np.ones(size, dtype=bool)
    np.not_equal(keys[:-1], keys[1:], out=is_end[:-1])
    del keys
    if not is_exact:
        for runs in _whole_runs(is_end):
            _mend(values, sign, order[runs], is_end[runs])
    return order, is_end


def _keys(values: Array, sign: float, last_bits: int) -> tuple[Array, bool]:
    """Integers in the order of the values times the sign, but for the positions in their last bits.

    They are exact if the values are floats that leave those bits empty, as single precision does.
    """
    # Whole arrays where a step needs no new one: threads pass the interpreter's lock at each step.
    keys = np.multiply(values, sign, dtype=float)
    keys = np.add(keys, 0.0, out=keys).view(np.int64)  # No -0.0.
    is_exact = values.dtype in (np.float32, np.float64)
    is_exact = is_exact and not np.bitwise_or.reduce(keys) & last_bits
    keys &= ~last_bits
    for block in blocks(len(keys)):
        # The bits of negative floats count downward.
        flips = (keys[block] >> 63) & (np.iinfo(np.int64).max & ~last_bits)
        keys[block] ^= flips | np.arange(block.start, block.stop)
    return keys, is_exact


def _whole_runs(is_end: Array) -> Iterator[slice]:
    """Blocks of rows, each drawn out to the end of the run that it stops in."""
    start = 0
    for block in blocks(len(is_end)):
        if start < block.stop:
            stop = block.stop + int(is_end[block.stop - 1 :].argmax())
            yield slice(start, stop)
            start = stop


def _mend(values: Array, sign: float, order: Array, is_end: Array) -> None:
    """Sort whole runs of nearly equal values by their last bits, and part those that differ."""
    if is_end.all():
        return
    is_close = ~(is_end & np.roll(is_end, 1))
    close = slice(None) if is_close.all() else np.flatnonzero(is_close)
    exact = values[order[close]]
    if sign < 0:
        exact = ~exact if exact.dtype.kind in "biu" else np.negative(exact, out=exact)
    if (exact[1:] < exact[:-1]).any():
        mended = np.argsort(exact, kind="stable")
        order[close], exact = order[close][mended], exact[mended]
    is_end[close] = np.append(exact[1:] != exact[:-1], True)
