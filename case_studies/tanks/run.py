"""Tanks and weather: a perfect hold-out score that collapses on new photographs."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.ndimage import gaussian_filter
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import auditkit as ak

rng = np.random.default_rng(0)


def photographs(size, *, tanks_under_cloud):
    """Rough ground under sun or cloud. Half of the pictures hold a faint hull and turret."""
    tank = rng.random(size) < 0.5
    cloudy = tank if tanks_under_cloud else rng.random(size) < 0.5
    pixels = 40 * gaussian_filter(rng.normal(size=(size, 48, 48)), (0, 1, 1))
    pixels += rng.normal(np.where(cloudy, 100, 160), 8)[:, None, None]
    for at in np.flatnonzero(tank):
        top, left = rng.integers(20, 28), rng.integers(10, 20)
        pixels[at, top : top + 6, left : left + 18] -= 20
        pixels[at, top - 4 : top, left + 5 : left + 12] -= 20
    return pd.DataFrame({"image": list(pixels.clip(0, 255).astype(np.uint8)), "tank": tank})


def blocks(images):
    return np.asarray(images).reshape(-1, 12, 4, 12, 4).mean(axis=(2, 4)).reshape(-1, 144) / 255


def fit(table):
    model = make_pipeline(FunctionTransformer(blocks), LogisticRegression(C=10))
    return model.fit(np.stack(table["image"]), table["tank"])


def audit(model, train, test):
    return ak.audit(test, train=train, model=model, image="image", target="tank", metric="roc_auc")


def score(model, table):
    return ak.estimate(table["tank"], model.predict_proba(np.stack(table["image"]))[:, 1])


train, test = (photographs(400, tanks_under_cloud=True) for _ in range(2))
model = fit(train)
claim = audit(model, train, test)  # It sees no new photograph.
print(claim, end="\n\n")

# No edit of this table can part tanks from cloud. The repair is to photograph them in all weathers.
new_train, new_test = (photographs(400, tanks_under_cloud=False) for _ in range(2))
new_model = fit(new_train)
repaired = audit(new_model, new_train, new_test)

field = photographs(4_000, tanks_under_cloud=False)
truth, new_truth = score(model, field), score(new_model, field)
for name, report, true in [
    ("Tanks under cloud", claim, truth),
    ("Any weather", repaired, new_truth),
]:
    print(f"{name}: {report.verdict}")
    print(f"  hold-out AUC {report.headline.reported}, on {len(field):,} new photographs {true}")

figure, axes = plt.subplots(2, 8, figsize=(8, 2.7), layout="constrained")
for row, table, name in zip(axes, (train, field), ("Train", "New"), strict=True):
    row[0].set_ylabel(name)
    by_light = table.assign(light=table["image"].map(np.mean)).sort_values(["tank", "light"])
    shown = by_light.iloc[len(table) // 16 :: len(table) // 8]
    for ax, image, tank in zip(row, shown["image"], shown["tank"], strict=True):
        ax.imshow(image, cmap="gray", vmin=50, vmax=200)
        ax.set(title="tank" if tank else "none", xticks=[], yticks=[])
figure.savefig("tanks.png")
