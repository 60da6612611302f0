"""Turn a column of paths or arrays into Pictures or Masks, reading each once."""

import os
import warnings
from collections import defaultdict
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image, ImageOps

from auditkit.data.images import decoding
from auditkit.data.images.decoding import Unusable
from auditkit.data.images.mask import Mask
from auditkit.data.images.picture import Picture
from auditkit.data.sample import Array
from auditkit.errors import InputError, listing

Source = Path | Array | None


def read_pictures(column: pd.Series, folder: Path) -> pd.Series:
    """A Picture for each row, with its signature taken. Paths start from `folder`."""

    def picture(source: Source) -> Picture:
        if source is None:
            raise Unusable("missing")
        made = Picture(source)
        _ = made.signature
        return made

    return _each(column, folder, picture)


def on_one_scale(columns: list[pd.Series]) -> tuple[list[pd.Series], list[str]]:
    """The Pictures, with one black and white for all that are not of eight bits, and a note."""
    deep = [one for column in columns for one in column if one.signature.extremes is not None]
    if not deep:
        return columns, []
    black, white = decoding.limits_of(np.stack([one.signature.extremes for one in deep]))
    scaled = {one: Picture(one.source, (black, white)) for one in deep}
    columns = [column.map(lambda one: scaled.get(one, one)) for column in columns]
    files = sum(isinstance(one.source, Path) for one in deep)
    note = (
        f"Files of more than 8 bits ({files:,}) were read as 8-bit, with {black:g} as black and "
        f"{white:g} as white. Pass arrays if the model needs the values as they are stored."
    )
    return columns, [note] if files else []


def read_masks(column: pd.Series, folder: Path) -> pd.Series:
    """A Mask for each row, or None where the cell is empty or the mask is."""
    of_file = cache(Mask)

    def mask(source: Source) -> Mask | None:
        if source is None:
            return None
        made = of_file(source) if isinstance(source, Path) else Mask(source)
        return made if made.thumbnail.any() else None

    return _each(column, folder, mask)


def _source(cell: Any, folder: Path) -> Source:
    if isinstance(cell, str | os.PathLike):
        return folder / cell if cell else None
    if isinstance(cell, Image.Image):
        pixels = decoding.pixels_of(ImageOps.exif_transpose(cell))
        return decoding.as_rgb(pixels, (0, 255)) if pixels.dtype == np.uint8 else pixels
    if pd.api.types.is_scalar(cell) and pd.isna(cell):
        return None
    try:
        if isinstance(cell, np.ndarray) and cell.dtype == object:
            # Parquet holds an image as an array of arrays.
            cell = np.stack([np.stack(row) for row in cell])
        pixels = np.asarray(cell)
    except (TypeError, ValueError) as error:
        raise Unusable("neither paths nor arrays") from error
    decoding.require_finite(decoding.stored(pixels)[0])
    return pixels


def _each(column: pd.Series, folder: Path, read: Callable[[Source], Any]) -> pd.Series:
    """Read every row. Leaving out those that fail would change the score, so all are named."""
    found, failed = [], defaultdict(list)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", Image.DecompressionBombWarning)
        for at, cell in enumerate(column):
            try:
                found.append(read(_source(cell, folder)))
            except Unusable as cause:
                is_path = isinstance(cell, str | os.PathLike) and cell
                failed[str(cause)].append(os.fspath(cell) if is_path else f"row {at}")
    if failed:
        causes = (
            f"{len(names):,} {'is' if len(names) == 1 else 'are'} {cause} ({listing(names)})"
            for cause, names in failed.items()
        )
        raise InputError(
            f"Of the {len(column):,} images in {column.name!r}, {'; '.join(causes)}. Replace or "
            f"remove them. Paths start from {folder.resolve()}, and the formats that can be read "
            f"are {', '.join(decoding.FORMATS)}."
        )
    return pd.Series(found, column.index, object)
