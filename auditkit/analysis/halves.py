"""Two independent halves of a sample: one to search, and one to confirm on."""

from dataclasses import replace

import numpy as np

from auditkit.data.sample import Array, Sample
from auditkit.data.sorting import numbered


def halved(sample: Sample, rng: np.random.Generator) -> tuple[Sample, Array]:
    """The sample, and which of its rows are in the first half. Entities stay whole.

    A row of counts is a whole cell of a table, so it is returned twice, with its count shared.
    """
    if sample.entities is None and sample.counts is not None:
        first = rng.binomial(sample.counts.astype(np.int64), 0.5)
        twice = sample.take(np.tile(np.arange(len(sample)), 2))
        twice = replace(twice, counts=np.append(first, sample.counts - first))
        return twice, np.arange(len(twice)) < len(sample)
    if sample.entities is None:
        return sample, _half_of(len(sample), rng)
    (unit,), found = numbered([sample.entities])
    return sample, _half_of(len(found), rng)[unit]


def _half_of(size: int, rng: np.random.Generator) -> Array:
    """`rng.permutation(size) < size // 2`, shuffling one byte a row in place of eight."""
    is_first = np.zeros(size, dtype=bool)
    is_first[: size // 2] = True
    rng.shuffle(is_first)
    return is_first
