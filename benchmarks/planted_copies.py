"""Generated images and texts, of which the last few are changed copies of the first, in order."""

import io
from pathlib import Path

import numpy as np
from PIL import Image, ImageEnhance, ImageOps

from benchmarks.detection.prose import prose

SIDE = 64
COPIED_SHARE = 0.05


def photograph(rng):
    """Random detail at three scales, the coarsest strongest, as in a real photograph."""
    layers = (Image.fromarray(rng.standard_normal((n, n), np.float32)) for n in (4, 10, 24))
    smooth = [np.asarray(layer.resize((SIDE, SIDE))) for layer in layers]
    shades = 128 + 30 * smooth[0] + 16 * smooth[1] + 8 * smooth[2]
    return Image.fromarray(np.clip(shades, 0, 255).astype(np.uint8))


def recompressed(image, rng):
    image.save(file := io.BytesIO(), "JPEG", quality=40)
    return Image.open(file)


def cropped(image, rng):
    margins = np.array(image.size) * rng.uniform(0.01, 0.1)
    return image.resize(image.size, box=(*margins, *(image.size - margins)))


IMAGE_CHANGES = {
    "recompressed": recompressed,
    "halved": lambda image, rng: image.resize((image.width // 2, image.height // 2)),
    "mirrored": lambda image, rng: ImageOps.mirror(image),
    "brightened": lambda image, rng: ImageEnhance.Brightness(image).enhance(1.2),
    "cropped": cropped,
}


def planted_images(folder, size, rng):
    """The paths of the files that it writes, and the change made to each copy."""
    n_copies = int(size * COPIED_SHARE)
    paths = [Path(folder, f"{at}.jpg") for at in range(size)]
    for path in paths[:-n_copies]:
        photograph(rng).save(path, quality=90)
    kinds = np.resize(list(IMAGE_CHANGES), n_copies)
    for original, path, kind in zip(paths, paths[-n_copies:], kinds, strict=False):
        with Image.open(original) as image:
            IMAGE_CHANGES[kind](image, rng).save(path, quality=90)
    return paths, kinds


TEXT_CHANGES = {
    "in capitals": lambda words: [word.upper() for word in words],
    "two words replaced": lambda words: [*words[:3], "one", *words[4:8], "two", *words[9:]],
    "cut by a quarter": lambda words: words[: -len(words) // 4],
    "signed": lambda words: [*words, "sent from my phone"],
    "halves swapped": lambda words: [*words[6:], *words[:6]],
}


def planted_texts(size, rng):
    """The texts, and the change made to each copy."""
    n_copies = int(size * COPIED_SHARE)
    texts = prose(rng, np.arange(size - n_copies) % 2)
    kinds = np.resize(list(TEXT_CHANGES), n_copies)
    copies = [" ".join(TEXT_CHANGES[kind](texts[at].split())) for at, kind in enumerate(kinds)]
    return texts + copies, kinds
