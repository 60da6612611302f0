"""Labels and scores for the races of intervals."""

import numpy as np


def two_models(rows):
    """Labels, a tenth of them positive, and untied scores of two similar models with AUC 0.95."""
    rng = np.random.default_rng(0)
    y, shared = rng.random(rows) < 0.1, rng.normal(size=rows)
    old, new = (gap * y + 0.9 * shared + 0.44 * rng.normal(size=rows) for gap in (2.33, 2.40))
    return y, old, new
