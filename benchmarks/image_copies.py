"""Time the search for copied images at two sizes, and count the planted copies that it finds.

    python benchmarks/image_copies.py [--images 50000]

Times are CPU seconds for reading the files and searching them. Making the files is not timed.
"""

import argparse
import io
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageEnhance, ImageOps

from auditkit.analysis.copies.near import with_near_copies
from auditkit.analysis.images import copies
from auditkit.data.roles import Roles
from auditkit.evaluation.assembly import assemble

SIDE = 64
COPIED_SHARE = 0.05
LEAST_RECALL, MOST_RATIO = 0.95, 15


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


CHANGES = {
    "recompressed": recompressed,
    "halved": lambda image, rng: image.resize((image.width // 2, image.height // 2)),
    "mirrored": lambda image, rng: ImageOps.mirror(image),
    "brightened": lambda image, rng: ImageEnhance.Brightness(image).enhance(1.2),
    "cropped": cropped,
}


def planted(folder, size, rng):
    """Write the images. The last few are changed copies of the first few, in order."""
    n_copies = int(size * COPIED_SHARE)
    paths = [Path(folder, f"{at}.jpg") for at in range(size)]
    for path in paths[:-n_copies]:
        photograph(rng).save(path, quality=90)
    kinds = np.resize(list(CHANGES), n_copies)
    for original, path, kind in zip(paths, paths[-n_copies:], kinds, strict=False):
        with Image.open(original) as image:
            CHANGES[kind](image, rng).save(path, quality=90)
    return paths, kinds


def search(paths):
    """A code for each image, which its copies share."""
    y = np.arange(len(paths)) % 2
    table = pd.DataFrame({"path": paths, "y": y, "score": y / 2})
    evaluation, _ = assemble(table, Roles(target="y", scores="score", image="path"))
    first, second, _ = copies.near_pairs(evaluation)
    return with_near_copies(copies.exact_groups(evaluation), first, second)


def run(size):
    with tempfile.TemporaryDirectory() as folder:
        paths, kinds = planted(folder, size, np.random.default_rng(size))
        start = time.process_time()
        groups = search(paths)
        seconds = time.process_time() - start
    found = pd.Series(groups[: len(kinds)] == groups[-len(kinds) :])
    wrong = size - found.sum() - np.unique(groups).size
    by_kind = ", ".join(
        f"{kind} {share:.3f}" for kind, share in found.groupby(kinds).mean().items()
    )
    print(f"{size:,} images: {seconds:.1f} s, {wrong} false links, recall {found.mean():.3f}")
    print(f"  {by_kind}")
    return seconds, found.mean()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--images", type=int, default=50_000)
    size = parser.parse_args().images
    run(200)  # Imports are paid for here, and not by the smaller size.
    (small, small_recall), (large, large_recall) = run(size // 10), run(size)
    print(f"Ten times the images take {large / small:.1f} times as long.")
    return int(large / small > MOST_RATIO or min(small_recall, large_recall) < LEAST_RECALL)


if __name__ == "__main__":
    raise SystemExit(main())
