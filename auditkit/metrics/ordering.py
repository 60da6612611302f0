"""The sort behind every metric of ranks."""

import numpy as np

from auditkit.data.sample import Array


def ascending(values: Array) -> tuple[Array, Array]:
    """The positions of the values from the least up, and whether each ends a run of ties.

    `argsort` chases positions through memory, and slows once they outgrow the cache. So each
    position replaces the last bits of its value, and those integers are sorted in place. Ties
    keep their order.
    """
    keys = np.add(values, 0.0, dtype=np.float64).view(np.int64)  # Adding turns -0.0 into 0.0.
    spare = keys >> 63
    spare &= np.iinfo(np.int64).max
    keys ^= spare  # The bits of negative floats count downward.
    bits = len(values).bit_length()
    keys &= -1 << bits
    keys |= np.arange(len(values))
    keys.sort()
    np.right_shift(keys, bits, out=spare)
    keys &= (1 << bits) - 1

    # Only neighbours whose remaining bits agree can be tied, or out of order.
    is_end = np.ones(len(values), dtype=bool)
    np.not_equal(spare[1:], spare[:-1], out=is_end[:-1])
    close = np.flatnonzero(~(is_end & np.roll(is_end, 1)))
    exact = values[keys[close]]
    if (exact[1:] < exact[:-1]).any():
        mended = np.argsort(exact, kind="stable")
        keys[close], exact = keys[close[mended]], exact[mended]
    is_end[close[:-1]] = exact[1:] != exact[:-1]
    return keys, is_end
