"""Generated photographs: a landscape with a vehicle, which is wider if it is a tank."""

import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, StandardScaler

SIDE = 48


def scenes(rng: np.random.Generator, y: np.ndarray, light: np.ndarray | float = 0.0) -> np.ndarray:
    """An RGB image for each label. `light` adds to the daylight, in its standard deviations."""
    size = len(y)
    ground = gaussian_filter(rng.standard_normal((size, SIDE, SIDE), np.float32), (0, 1.5, 1.5))
    daylight = 130 + 15 * (rng.normal(size=size) + light)
    half_width = np.clip(7 + 2 * y + 1.5 * rng.normal(size=size), 2, 14)
    across, down = (np.abs(np.arange(SIDE) - rng.uniform(22, 25, (size, 1))) for _ in range(2))
    vehicle = (down < 5)[:, :, None] & (across < half_width[:, None])[:, None, :]
    shades = daylight[:, None, None] + 70 * ground - 50 * vehicle
    tint = rng.normal(scale=4, size=(size, 1, 1, 3))
    return np.clip(shades[..., None] + tint, 0, 255).astype(np.uint8)


def with_rulers(
    rng: np.random.Generator, images: np.ndarray, is_marked: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The images with a dark, ticked ruler near the bottom of those marked, and its masks."""
    height, width = images.shape[1:3]
    masks = np.zeros(images.shape[:3], dtype=bool)
    for at in np.flatnonzero(is_marked):
        top, left = int(height * rng.uniform(0.84, 0.88)), int(width * rng.uniform(0.1, 0.3))
        masks[at, top + 2 : top + 4, left : left + width // 2] = True
        masks[at, top : top + 2, left : left + width // 2 : 4] = True
    return np.where(masks[..., None], np.uint8(20), images), masks


def block_shades(images) -> np.ndarray:
    """The mean shade of 8 by 8 blocks, less that of the whole image."""
    batch = np.asarray(images)
    size, height = batch.shape[:2]
    blocks = batch.reshape(size, 8, height // 8, 8, -1).mean(axis=(2, 4)).reshape(size, -1)
    return blocks - blocks.mean(axis=1, keepdims=True)


def image_model():
    return make_pipeline(
        FunctionTransformer(block_shades), StandardScaler(), LogisticRegression(C=0.05)
    )


def image_study(images: np.ndarray, y: np.ndarray, **columns) -> dict:
    """The keywords that audit `image_model` on the last half of the images."""
    cells = {name: list(values) for name, values in {"image": images, **columns}.items()}
    split = np.where(np.arange(len(y)) < len(y) // 2, "train", "test")
    table = pd.DataFrame({**cells, "y": y, "split": split})
    roles = {"image": "image", "target": "y", "split": "split"}
    return {"data": table, **roles, "model": image_model(), "metric": "roc_auc"}
