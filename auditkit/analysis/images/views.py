"""The parts of an image that partial-input tries alone."""

import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from auditkit.analysis.views import ANY_SHARE, View
from auditkit.data.images.mask import Mask
from auditkit.data.images.picture import SIDE, Signature
from auditkit.data.sample import Array
from auditkit.evaluation.evaluation import Evaluation
from auditkit.evaluation.thumbnails import (
    appearance,
    block_means,
    grey,
    histograms,
    linear_model,
    thumbnails_of,
)

_FRAME = np.pad(np.zeros((SIDE * 8 // 10,) * 2, dtype=bool), SIDE // 10, constant_values=True)
_KINDS_OF_FILE = 64
_MID_GREY, _WHITE = 128, np.uint8(255)


def views(evaluation: Evaluation) -> Iterator[View]:
    """Each part that these inputs allow."""
    image, mask = str(evaluation.roles.image), evaluation.roles.object_mask
    parts = _Parts(image, evaluation.table[mask] if mask else None)

    def view(name: str, part: Callable[[pd.DataFrame], Array], fair_share: float = 0) -> View:
        return View(name, linear_model(evaluation.labels, part), (image,), fair_share)

    yield view("the background's brightness", parts.brightness)
    yield view("the frame", parts.frame)
    signatures = parts.signatures(evaluation.table)
    if len(set(map(_kind, signatures))) > 1:
        # It names no column, so that it is a finding of its own beside those about pixels.
        yield View(
            "the image's size or format", linear_model(evaluation.labels, parts.dimensions), ()
        )
    yield view("the overall colour", parts.colour, ANY_SHARE)
    if any(signature.file_bytes for signature in signatures):
        yield view("the file's size", parts.file_size, ANY_SHARE)
    if mask:
        yield view("the object's outline", parts.outline, ANY_SHARE)
        yield view("the image without its object", parts.without_object, ANY_SHARE)


@dataclass(frozen=True, eq=False)
class _Parts:
    """Each method gives a row of features for each row of inputs."""

    image: str
    masks: pd.Series | None

    def brightness(self, inputs: pd.DataFrame) -> Array:
        return grey(self._background(inputs))[:, None]

    def frame(self, inputs: pd.DataFrame) -> Array:
        # Where the object reaches the frame, black would draw its outline there.
        hidden = (self._objects(inputs) | ~_FRAME)[..., None]
        background = self._background(inputs).astype(np.uint8)[:, None, None]
        return appearance(np.where(hidden, background, thumbnails_of(inputs[self.image])))

    def dimensions(self, inputs: pd.DataFrame) -> Array:
        signatures = self.signatures(inputs)
        sides = np.log([(signature.width, signature.height) for signature in signatures])
        aspect = sides[:, 0] - sides[:, 1]
        kinds = [zlib.crc32(_kind(one).encode()) % _KINDS_OF_FILE for one in signatures]
        return np.column_stack([sides, np.abs(aspect), aspect == 0, np.eye(_KINDS_OF_FILE)[kinds]])

    def colour(self, inputs: pd.DataFrame) -> Array:
        thumbnails = thumbnails_of(inputs[self.image])
        return np.hstack([block_means(thumbnails, 1), histograms(thumbnails)])

    def file_size(self, inputs: pd.DataFrame) -> Array:
        return np.log1p([[signature.file_bytes] for signature in self.signatures(inputs)])

    def outline(self, inputs: pd.DataFrame) -> Array:
        return block_means(self._objects(inputs), 10)

    def without_object(self, inputs: pd.DataFrame) -> Array:
        return appearance(thumbnails_of(inputs[self.image]) * ~self._objects(inputs)[..., None])

    def signatures(self, inputs: pd.DataFrame) -> list[Signature]:
        return [picture.signature for picture in inputs[self.image]]

    def _objects(self, inputs: pd.DataFrame) -> Array:
        nothing = np.zeros_like(_FRAME)
        masks = [None] * len(inputs) if self.masks is None else self.masks.take(inputs.index)
        return np.stack([mask.thumbnail if isinstance(mask, Mask) else nothing for mask in masks])

    def _background(self, inputs: pd.DataFrame) -> Array:
        """The median colour of the frame outside the object; mid-grey if the object fills it."""
        frames = thumbnails_of(inputs[self.image])[:, _FRAME]
        hidden = self._objects(inputs)[:, _FRAME, None]
        ordered = np.sort(np.where(hidden, _WHITE, frames), axis=1, kind="stable")
        shown = (~hidden).sum(axis=1, keepdims=True)
        middles = np.take_along_axis(ordered, np.hstack([shown - 1, shown]) // 2, axis=1)
        return np.where(shown[:, 0], middles.mean(axis=1), _MID_GREY)


def _kind(signature: Signature) -> str:
    return f"{signature.format} {signature.width} {signature.height}"
