"""Changes to the pixels of one image."""

from dataclasses import dataclass

import numpy as np
from scipy import ndimage

from auditkit.data.images.mask import Mask
from auditkit.data.images.picture import Picture
from auditkit.data.sample import Array

# Compression and resizing smear a mark past its mask, by about this share of the image.
_HALO = 0.01
_BLUR_REACH = 4


@dataclass(frozen=True)
class Inpaint:
    """Fill a mask from its surroundings or, as a control, the same shape on the opposite side."""

    mask: Mask
    opposite: bool = False

    def __call__(self, pixels: Array) -> Array:
        height, width, _ = pixels.shape
        reach = 1 + 2 * max(1, round(_HALO * max(height, width)))
        hole = ndimage.maximum_filter(self.mask.at(height, width), reach)
        if self.opposite:
            hole = hole[::-1, ::-1] & ~hole
        if hole.all():
            return _painted(pixels, hole, pixels.mean(axis=(0, 1)))
        if not hole.any():
            return pixels
        near = tuple(
            slice(max(along.min() - _BLUR_REACH, 0), along.max() + _BLUR_REACH + 1)
            for along in np.nonzero(hole)
        )
        nearest = ndimage.distance_transform_edt(
            hole[near], return_distances=False, return_indices=True
        )
        fill = ndimage.gaussian_filter(pixels[near][tuple(nearest)].astype(float), (1, 1, 0))
        return _painted(pixels, hole, fill[hole[near]])


@dataclass(frozen=True)
class Cover:
    """Paint a mask in the image's mean colour."""

    mask: Mask

    def __call__(self, pixels: Array) -> Array:
        return _painted(pixels, self.mask.at(*pixels.shape[:2]), pixels.mean(axis=(0, 1)))


@dataclass(frozen=True)
class Paste:
    """Copy what a mask marks in another picture to the same place."""

    donor: Picture
    mask: Mask

    def __call__(self, pixels: Array) -> Array:
        height, width, channels = pixels.shape
        donor, inside = self.donor.pixels(), self.mask.at(height, width)
        rows, columns = np.nonzero(inside)
        values = donor[rows * donor.shape[0] // height, columns * donor.shape[1] // width]
        if donor.shape[2] != channels:
            values = values[:, :3].mean(axis=1, keepdims=True)
        return _painted(pixels, inside, values)


def _painted(pixels: Array, inside: Array, values: Array) -> Array:
    painted = pixels.copy()
    painted[inside] = values if pixels.dtype.kind == "f" else np.rint(values.astype(float))
    return painted
