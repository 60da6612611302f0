"""Measure time and memory."""

import time
import tracemalloc
from functools import partial


def timed(work, repeats=1):
    """The shortest wall time of some calls, and the last result."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - start)
    return min(times), result


def scaled(work, timed_at, wanted, repeats=2):
    """The time of `work(wanted)` from two smaller calls, and the result of `work(timed_at)`.

    The line through both times is extended, so that fixed costs are not multiplied.
    """
    fewest = max(timed_at // 5, 2)
    short, _ = timed(partial(work, fewest), repeats)
    long, result = timed(partial(work, timed_at), repeats)
    each = max(long - short, 0) / (timed_at - fewest)
    return long + each * (wanted - timed_at), result


def peak_megabytes(work):
    """The most memory that a call holds in Python objects and NumPy arrays."""
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()
