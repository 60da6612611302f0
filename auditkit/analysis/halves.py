"""Two independent halves of a sample: one to search, and one to confirm on."""

from dataclasses import replace

import numpy as np

from auditkit.data.sample import Array, Sample


def halved(sample: Sample, rng: np.random.Generator) -> tuple[Sample, Array]:
    """The sample, and which of its rows are in the first half. Entities stay whole.

    A row of counts is a whole cell of a table, so it is returned twice, with its count shared.
    """
    positions = np.arange(len(sample))
    if sample.entities is None and sample.counts is not None:
        first = rng.binomial(sample.counts.astype(np.int64), 0.5)
        twice = sample.take(np.tile(positions, 2))
        twice = replace(twice, counts=np.append(first, sample.counts - first))
        return twice, np.arange(len(twice)) < len(sample)
    units = positions if sample.entities is None else sample.entities
    distinct, unit = np.unique(units, return_inverse=True)
    return sample, rng.permutation(len(distinct))[unit] < len(distinct) // 2
