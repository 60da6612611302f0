"""Products of long vectors, without BLAS.

BLAS wakes a thread on every core for them, and those then spin while the bootstrap needs the cores.
"""

import math

import numpy as np

from auditkit.data.sample import Array


def dot(first: Array, second: Array) -> float:
    return float(np.einsum("i,i", first, second))


def length(vector: Array) -> float:
    return math.sqrt(dot(vector, vector))
