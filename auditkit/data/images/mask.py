"""The Mask: which pixels of an image belong to an object or an artefact."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from pathlib import Path

import numpy as np
from PIL import Image

from auditkit.data.images import decoding
from auditkit.data.images.picture import SIDE
from auditkit.data.sample import Array
from auditkit.errors import InputError

# A mask that was saved as JPEG is not quite black around its edges.
_FAINT = 0.1
_STEPS = 200


@dataclass(frozen=True, eq=False, repr=False)
class Mask:
    """A file or an array that is not black, or not transparent, where the thing is."""

    source: Path | Array

    def __repr__(self) -> str:
        return f"Mask({np.packbits(self.thumbnail).tobytes().hex()})"

    def at(self, height: int, width: int) -> Array:
        """The mask stretched to this size. A pixel that it touches at all is inside."""
        inside = self._read()
        if inside.shape == (height, width):
            return inside
        image = Image.fromarray(inside.astype(np.float32))
        return np.asarray(image.resize((width, height), Image.Resampling.BOX)) > 0

    @cached_property
    def thumbnail(self) -> Array:
        return self.at(SIDE, SIDE)

    def _read(self) -> Array:
        pixels, _ = decoding.stored(self.source)
        has_alpha = pixels.shape[2] == 4 and pixels[..., 3].min() < max(pixels.max(), 1)
        colours = np.moveaxis(pixels[..., :3], 2, 0)
        values = pixels[..., 3] if has_alpha else reduce(np.maximum, colours)
        inside: Array = values > _FAINT * values.max()
        return inside


def rectangle(edges: Sequence[float]) -> Mask:
    """The mask between a left, top, right and bottom edge, given as shares of the image."""
    try:
        left, top, right, bottom = (round(float(edge) * _STEPS) for edge in edges)
    except (TypeError, ValueError, OverflowError):
        left = top = right = bottom = 0
    if not (0 <= left < right <= _STEPS and 0 <= top < bottom <= _STEPS):
        raise InputError(
            f"The region is {edges!r}. Pass its left, top, right and bottom edges as shares of "
            "the image, as in [0.8, 0, 1, 0.1] for the top right corner."
        )
    inside = np.zeros((_STEPS, _STEPS), dtype=bool)
    inside[top:bottom, left:right] = True
    return Mask(inside)
