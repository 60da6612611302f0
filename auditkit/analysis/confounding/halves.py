"""Split rows in two, so that what is learnt on one half can be scored on the other."""

import numpy as np

from auditkit.data.sample import Array, Sample


def halves(sample: Sample, rng: np.random.Generator) -> tuple[Array, Array]:
    """How many of each row's observations fall in each half. Entities stay whole."""
    observations = sample.observations.astype(np.int64)
    if sample.entities is None:
        first = rng.binomial(observations, 0.5)
    else:
        first = observations * (rng.permutation(sample.entities.max() + 1) % 2)[sample.entities]
    return first, observations - first
