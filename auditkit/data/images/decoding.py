"""From a file or an array to pixels: rows by columns by channels."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from auditkit.data.sample import Array

MOST_PIXELS = 80_000_000
# Pillow reads more, but hands some formats to outside programs.
FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "GIF", "WEBP", "PPM")
_CHANNELS = (1, 3, 4)
# Scanners often keep 12 bits in a file of 16.
_WHITES = (1, 255, 4095, 65535)
_WILD = 0.01

Limits = tuple[float, float]


class Unusable(Exception):
    """An image cannot be used. The message completes "3 of 100 are …"."""


def stored(source: Path | Array) -> tuple[Array, str]:
    """The pixels, upright and at their own depth, and the format, as in "JPEG RGB"."""
    return _decode(source) if isinstance(source, Path) else (_channels_last(source), "array")


def _decode(path: Path) -> tuple[Array, str]:
    too_large = Unusable(f"over the limit of {MOST_PIXELS:,} pixels")
    try:
        if not path.is_file():
            raise Unusable("missing")
        with Image.open(path, formats=FORMATS) as image:
            if image.width * image.height > MOST_PIXELS:
                raise too_large
            ImageOps.exif_transpose(image, in_place=True)
            return pixels_of(image), f"{image.format} {image.mode}"
    except Image.DecompressionBombError:
        raise too_large from None
    except (OSError, SyntaxError, ValueError, EOFError) as error:
        raise Unusable("unreadable") from error


def pixels_of(image: Image.Image) -> Array:
    if image.mode[0] not in "IF":
        mode = "L" if image.mode in ("1", "L") else "RGB"
        image = image.convert("RGBA" if image.has_transparency_data else mode)
    return np.atleast_3d(np.asarray(image))


def has_channels_first(array: Array) -> bool:
    return array.ndim == 3 and array.shape[2] not in _CHANNELS


def _channels_last(array: Array) -> Array:
    pixels = np.moveaxis(array, 0, 2) if has_channels_first(array) else np.atleast_3d(array)
    if array.ndim not in (2, 3) or pixels.shape[2] not in _CHANNELS or not array.size:
        raise Unusable("not shaped as rows by columns, with 1, 3 or 4 channels")
    return pixels


def limits_of(extremes: Array) -> Limits:
    """The values of black and white, from a row for each image: its least and greatest value."""
    if extremes.dtype.kind in "biu" and extremes.min() >= 0:
        high = int(extremes.max())
        return 0, next((white for white in _WHITES if high <= white), high)
    # One image with a wild value must not turn all the others black.
    lows, highs = extremes.astype(float).T
    black = min(float(np.quantile(lows, _WILD, method="lower")), 0)
    white = float(np.quantile(highs, 1 - _WILD, method="higher"))
    return black, white if white > black else black + 1


def as_rgb(pixels: Array, limits: Limits) -> Array:
    """Three channels of eight bits, with whatever is transparent laid on white."""
    if pixels.dtype != np.uint8:
        black, white = limits
        scaled = (pixels.astype(np.float32) - black) * (255 / (white - black))
        pixels = np.clip(np.rint(scaled), 0, 255).astype(np.uint8)
    if pixels.shape[2] == 4:
        image = Image.fromarray(pixels)
        paper = Image.new("RGBA", image.size, "white")
        return np.asarray(Image.alpha_composite(paper, image).convert("RGB"))
    return pixels if pixels.shape[2] == 3 else np.repeat(pixels, 3, axis=2)


def require_finite(pixels: Array) -> None:
    if pixels.dtype.kind not in "biuf" or not np.isfinite(pixels).all():
        raise Unusable("not all finite numbers")
