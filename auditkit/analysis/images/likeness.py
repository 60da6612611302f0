"""How alike two images are, whatever their size, brightness, mirroring or centre crop.

Likeness is the correlation of two grey 32 by 32 thumbnails once their blur is subtracted: without
that, all chest X-rays are alike. It is computed on cosine coefficients, where subtracting the blur
is a weight for each, and mirroring a change of sign.
"""

from functools import cache

import numpy as np
from scipy.fft import dct

from auditkit.data.images.picture import SIDE
from auditkit.data.sample import Array

CROPS = np.linspace(1, 0.8, 11)
_FINE, _COARSE = 32, 12
_BLUR = 2.0
# With less detail than this, in grey levels, an image is blank and like no other.
_FAINTEST = 0.25
_AT_ONCE = 2048


def sketches(shades: Array, crop: int) -> Array:
    """Short unit vectors that are close for copies, mirrored or not. `crop` indexes CROPS."""
    parts = [
        _detail(shades[at : at + _AT_ONCE], crop, _COARSE) for at in range(0, len(shades), _AT_ONCE)
    ]
    coefficients = np.concatenate(parts)
    coefficients[:, :, 1::2] = np.abs(coefficients[:, :, 1::2])
    return coefficients.reshape(len(shades), -1)


def likeness(shades: Array, cropped: Array, whole: Array, crops: Array) -> Array:
    """The likeness of each pair of images, at the best of its crop and the two next to that."""
    best = np.full(len(crops), -1.0)
    for crop in np.unique(crops):
        pairs = np.flatnonzero(crops == crop)
        for part in np.split(pairs, range(_AT_ONCE, pairs.size, _AT_ONCE)):
            first, second = shades[cropped[part]], _detail(shades[whole[part]], 0, _FINE)
            for tried in range(max(crop - 1, 0), min(crop + 2, len(CROPS))):
                by_column = np.einsum("pij,pij->pj", _detail(first, tried, _FINE), second)
                even, odd = by_column[:, ::2].sum(axis=1), by_column[:, 1::2].sum(axis=1)
                best[part] = np.maximum(best[part], even + np.abs(odd))
    return best.clip(max=1)


def _detail(shades: Array, crop: int, size: int) -> Array:
    transform = _transform(crop)[:size]
    kept = np.exp(-0.5 * (np.pi * _BLUR * np.arange(size, dtype=np.float32) / _FINE) ** 2)
    coefficients = transform @ shades.astype(np.float32) @ transform.T * (1 - np.outer(kept, kept))
    lengths = np.sqrt(np.einsum("pij,pij->p", coefficients, coefficients))
    lengths[lengths < _FAINTEST * _FINE] = np.inf
    unit: Array = coefficients / lengths[:, None, None]
    return unit


@cache
def _transform(crop: int) -> Array:
    """The matrix that crops a line of pixels, shrinks it and takes its cosine coefficients."""
    step = CROPS[crop] * SIDE / _FINE
    centres = (np.arange(_FINE) - (_FINE - 1) / 2) * step + (SIDE - 1) / 2
    weights = np.maximum(1 - np.abs(centres[:, None] - np.arange(SIDE)) / step, 0)
    weights /= weights.sum(axis=1, keepdims=True)
    return np.asarray(dct(weights, axis=0, norm="ortho"), dtype=np.float32)
