"""Features of thumbnails, and the linear model that learns from them."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pandas as pd
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from auditkit.data.images.picture import SIDE, Picture
from auditkit.data.labels import Labels
from auditkit.data.models import Model, adapt
from auditkit.data.sample import Array

_AT_ONCE = 512
_BINS = 16
_PENALTY = 100


def linear_model(labels: Labels, describe: Callable[[pd.DataFrame], Array]) -> Model:
    """An unfitted model of the features that `describe` gives for a few rows of inputs."""

    def features(inputs: pd.DataFrame) -> Array:
        starts = range(0, len(inputs), _AT_ONCE)
        return np.concatenate([describe(inputs.iloc[at : at + _AT_ONCE]) for at in starts])

    head: Any = Ridge(_PENALTY)
    if labels.classes:
        head = LogisticRegression(C=1 / _PENALTY, max_iter=1000)
    return adapt(make_pipeline(StandardScaler(), head), layout=features)


def thumbnails_of(pictures: Iterable[Picture]) -> Array:
    return np.stack([picture.signature.thumbnail for picture in pictures])


def grey(thumbnails: Array) -> Array:
    shades: Array = thumbnails @ np.array([0.299, 0.587, 0.114], dtype=np.float32)
    return shades


def appearance(thumbnails: Array) -> Array:
    """The colours of 8 by 8 blocks, their histograms, and the texture of 4 by 4 blocks."""
    down, across = np.gradient(grey(thumbnails), axis=(1, 2))
    texture = np.log1p(block_means(down**2 + across**2, 4))
    return np.hstack([block_means(thumbnails, 8), histograms(thumbnails), texture])


def block_means(thumbnails: Array, per_side: int) -> Array:
    count, step = len(thumbnails), SIDE // per_side
    bands = thumbnails.reshape(count, per_side, step, -1).mean(axis=2)
    means: Array = bands.reshape(count, per_side, per_side, step, -1).mean(axis=3)
    return means.reshape(count, -1)


def histograms(colours: Array) -> Array:
    """For each image and channel, the square root of the share of pixels in each bin."""
    count = len(colours)
    bins = colours.reshape(count, -1, 3) // (256 // _BINS)
    offsets = _BINS * np.arange(3 * count).reshape(count, 1, 3)
    counts = np.bincount((bins + offsets).ravel(), minlength=3 * count * _BINS)
    roots: Array = np.sqrt(counts.reshape(count, -1) / bins.shape[1])
    return roots
