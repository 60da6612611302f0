"""A pretrained ResNet-18 with a linear head learns a painted ruler, and the audit prices it.

AUDITKIT_RESNET names the `model.safetensors` of timm/resnet18.a1_in1k.
"""

import os

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import auditkit as ak
from benchmarks.detection.scenes import with_rulers

MEAN, DEVIATION = np.float32([0.485, 0.456, 0.406]), np.float32([0.229, 0.224, 0.225])


@pytest.fixture
def features():
    if not (path := os.environ.get("AUDITKIT_RESNET")):
        pytest.skip("needs a network: set AUDITKIT_RESNET to its weights")
    torch = pytest.importorskip("torch")
    weights, layers = pytest.importorskip("safetensors.torch").load_file(path), torch.nn.functional

    def convolved(x, convolution, norm, stride=1):
        kernel = weights[f"{convolution}.weight"]
        x = layers.conv2d(x, kernel, stride=stride, padding=kernel.shape[-1] // 2)
        parts = ("running_mean", "running_var", "weight", "bias")
        return layers.batch_norm(x, *(weights[f"{norm}.{part}"] for part in parts))

    def block(x, name):
        stride = 2 if f"{name}.downsample.0.weight" in weights else 1
        inner = convolved(x, f"{name}.conv1", f"{name}.bn1", stride).relu()
        if stride == 2:
            x = convolved(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        return (x + convolved(inner, f"{name}.conv2", f"{name}.bn2")).relu()

    def of(images):
        x = torch.from_numpy((images.astype(np.float32) / 255 - MEAN) / DEVIATION)
        x = layers.avg_pool2d(x.permute(0, 3, 1, 2), 2)  # Half the size is four times as quick.
        x = convolved(x, "conv1", "bn1", 2).relu()
        x = layers.max_pool2d(x, 3, 2, 1)
        for stage, at in np.ndindex(4, 2):
            x = block(x, f"layer{stage + 1}.{at}")
        return x.mean(dim=(2, 3)).numpy()

    return of


def test_a_painted_ruler_is_priced_at_its_true_effect(features, media_dir):
    table = pd.read_csv(media_dir / "ham10000" / "index.csv").drop_duplicates("lesion_id")
    table = table.groupby("label").sample(150, random_state=0).sample(frac=1, random_state=0)
    plain = np.stack([Image.open(media_dir / "ham10000" / path) for path in table["path"]])
    y, rng = (table["label"] == "melanoma").to_numpy(dtype=int), np.random.default_rng(0)
    images, masks = with_rulers(rng, plain, rng.random(300) < np.where(y, 0.95, 0.05))
    head = LogisticRegression(max_iter=1000).fit(features(images[:150]), y[:150])

    def model(batch):
        return head.predict_proba(features(batch))[:, 1]

    test = pd.DataFrame({"image": list(images), "ruler": list(masks), "y": y})[150:]
    roles = {"image": "image", "artefact_mask": "ruler", "target": "y"}
    report = ak.audit(test, **roles, model=model, metric="roc_auc", checks=["artefact-reliance"])
    truth = roc_auc_score(y[150:], model(plain[150:]))
    print(f"{report.findings[0].title} Without the rulers, it is {truth:.3f}.")
    assert report.verdict == "warn"
    assert report.headline.corrected.value == pytest.approx(truth, abs=0.03)
