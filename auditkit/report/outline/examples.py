"""The single rows, texts and images that a report shows when `examples` is set."""

import base64
import io
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from PIL import Image

from auditkit.report.blocks import Block, Images, Paragraph, Table
from auditkit.report.outline.evidence import cell, label
from auditkit.stats.notation import counted, shortened

_MOST_PER_FINDING = 8
_LONGEST_SIDE = 200


@dataclass
class Gallery:
    """Shows examples until the document's room for them, in bytes, is spent."""

    room: int = 300_000

    def show(self, examples: Any) -> Iterator[Block]:
        examples = examples if isinstance(examples, list) else [examples] if examples else []
        left_out = len(examples)
        for example in examples[:_MOST_PER_FINDING]:
            blocks = list(_blocks(example))
            if (size := sum(map(_size, blocks))) <= self.room:
                self.room -= size
                left_out -= 1
                yield from blocks
        if left_out:
            yield Paragraph(f"The JSON report has {counted(left_out, 'more example')}.", True)


def _blocks(example: Any) -> Iterator[Block]:
    if not (isinstance(example, Mapping) and example):
        yield Paragraph(f"Example: {cell(example)}")
        return
    if not any(isinstance(example.get(key), list) for key in ("texts", "images")):
        rows = [(label(key), _in_full(value)) for key, value in example.items()]
        yield Table("", ("Example", "Values"), rows)
        return
    caption = cell(example.get("caption", "Example"))
    if isinstance(texts := example.get("texts"), list) and texts:
        yield Table("", [caption], [[cell(text)] for text in texts])
    try:
        if pngs := [_thumbnail(image) for image in example.get("images", ())]:
            yield Images(caption, pngs)
    except (OSError, SyntaxError, TypeError, ValueError, Image.DecompressionBombError):
        yield Paragraph(f"{caption} (The images cannot be read as PNG.)", is_aside=True)


def _in_full(row: Any) -> str:
    if not isinstance(row, Mapping):
        return cell(row)
    return shortened("; ".join(f"{name} = {value}" for name, value in row.items()), 800)


def _thumbnail(encoded: str) -> bytes:
    """Decoding and encoding again means that only pixels reach the document."""
    with Image.open(io.BytesIO(base64.b64decode(encoded)), formats=["PNG"]) as image:
        image.thumbnail((_LONGEST_SIDE, _LONGEST_SIDE))
        image.save(file := io.BytesIO(), "PNG", optimize=True)
    return file.getvalue()


def _size(block: Block) -> int:
    return sum(map(len, block.pngs)) if isinstance(block, Images) else len(repr(block).encode())
