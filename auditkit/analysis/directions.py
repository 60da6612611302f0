"""Vectors as directions, so that a dot product is a cosine."""

import numpy as np

from auditkit.data.sample import Array


def unit(vectors: Array) -> Array:
    """Each vector along the last axis at length 1. A zero vector stays zero."""
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    directions: Array = vectors / np.where(lengths > 0, lengths, 1)
    return directions
