"""Small copies of images, for a report."""

import base64
import io

from PIL import Image

from auditkit.data.sample import Array

_LONGEST_SIDE = 112


def example(caption: str, *images: Array) -> dict[str, object]:
    """An entry of a finding's examples, from 8-bit RGB arrays."""
    return {"caption": caption, "images": [_encoded(image) for image in images]}


def _encoded(rgb: Array) -> str:
    image = Image.fromarray(rgb)
    scale = _LONGEST_SIDE / max(image.size)
    width, height = (max(round(side * scale), 1) for side in image.size)
    image.resize((width, height)).quantize().save(file := io.BytesIO(), "PNG", optimize=True)
    return base64.b64encode(file.getvalue()).decode()
