"""Fit a batch of images to the input of an ONNX graph."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image

from auditkit.data.images.decoding import stored
from auditkit.data.sample import Array
from auditkit.errors import InputError


def image_tensor(images: Sequence[Array], shape: list[Any], dtype: np.dtype[Any]) -> Array:
    """The images at the graph's size and order of axes; for floats, eight bits become 0 to 1."""
    channels_first = shape[1] in (1, 3) or shape[3] not in (1, 3)
    channels, height, width = shape[1:] if channels_first else (shape[3], *shape[1:3])
    fitted = [_fitted(stored(image)[0], channels, height, width) for image in images]
    if len({image.shape for image in fitted}) > 1:
        raise InputError(
            "The images differ in size, and the ONNX model does not say which size it takes. "
            "Export it with a fixed height and width."
        )
    tensor = np.stack(fitted)
    if dtype.kind != "f":
        tensor = np.rint(tensor)
    elif images[0].dtype == np.uint8:
        tensor /= 255
    return (np.moveaxis(tensor, 3, 1) if channels_first else tensor).astype(dtype, order="C")


def _fitted(pixels: Array, channels: object, height: object, width: object) -> Array:
    planes = list(np.moveaxis(pixels.astype(np.float32), 2, 0))
    if channels == 1 and len(planes) > 1:
        planes = [np.average(planes[:3], axis=0, weights=[0.299, 0.587, 0.114])]
    elif channels == 3:
        planes = (planes * 3)[:3]
    if isinstance(height, int) and isinstance(width, int):
        resized = (Image.fromarray(plane.astype(np.float32)) for plane in planes)
        planes = [np.asarray(p.resize((width, height), Image.Resampling.BILINEAR)) for p in resized]
    return np.stack(planes, axis=2)
