"""The Picture: a cell of the image column, which is read only while it is needed."""

import hashlib
from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Protocol

import numpy as np
from PIL import Image

from auditkit.data.images import decoding
from auditkit.data.sample import Array

SIDE = 40


class Change(Hashable, Protocol):
    def __call__(self, pixels: Array) -> Array:
        """New pixels of the same shape and dtype."""


@dataclass(frozen=True, eq=False, slots=True)
class Signature:
    """All that is kept of an image.

    `thumbnail` is RGB, and `SIDE` pixels square. `extremes` are the least and greatest value of
    an image that is not stored in eight bits.
    """

    digest: bytes
    thumbnail: Array
    width: int
    height: int
    format: str
    file_bytes: int
    extremes: Array | None


@dataclass(frozen=True, eq=False, repr=False)
class Picture:
    """A file or an array, and the changes to make to it. `limits` are black and white."""

    source: Path | Array
    limits: decoding.Limits = (0, 255)
    changes: tuple[Change, ...] = ()
    _variants: dict[Change, "Picture"] = field(default_factory=dict)

    def __repr__(self) -> str:
        # A report's hash of the table goes by this, and so covers the pixels.
        return f"Picture({self.signature.digest.hex()})"

    def changed(self, change: Change) -> "Picture":
        """The picture with one more change. Equal changes share one signature."""
        variant = Picture(self.source, self.limits, (*self.changes, change))
        return self._variants.setdefault(change, variant)

    def pixels(self) -> Array:
        """Rows by columns by channels: a file as 8-bit RGB, an array in its own dtype."""
        return self._finished(decoding.stored(self.source)[0])

    def rgb(self) -> Array:
        return decoding.as_rgb(self.pixels(), self.limits)

    def for_model(self) -> Array:
        """A fresh copy of the pixels. An array comes back in the shape that it was given in."""
        pixels = self.pixels()
        if isinstance(self.source, np.ndarray):
            if decoding.has_channels_first(self.source):
                pixels = np.moveaxis(pixels, 2, 0)
            pixels = pixels.reshape(self.source.shape)
        return pixels.copy()

    @cached_property
    def signature(self) -> Signature:
        stored, kind = decoding.stored(self.source)
        pixels = self._finished(stored)
        # Images that differ only below eight bits are not exact copies.
        exact = pixels if stored.dtype == np.uint8 or self.changes else stored
        digest = hashlib.sha256(repr(exact.shape).encode() + exact.tobytes()).digest()
        image = Image.fromarray(decoding.as_rgb(pixels, self.limits))
        thumbnail = np.asarray(image.resize((SIDE, SIDE), Image.Resampling.BILINEAR))
        file_bytes = self.source.stat().st_size if isinstance(self.source, Path) else 0
        extremes = None if stored.dtype == np.uint8 else np.array([stored.min(), stored.max()])
        return Signature(digest, thumbnail, *image.size, kind, file_bytes, extremes)

    def _finished(self, pixels: Array) -> Array:
        if isinstance(self.source, Path):
            decoding.require_finite(pixels)
            pixels = decoding.as_rgb(pixels, self.limits)
        for change in self.changes:
            pixels = change(pixels)
        return pixels
