"""Dermoscopy: the lesion, the frame, the source, and a ruler that this study paints on."""

import os
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from PIL import Image

import auditkit as ak

INDEX = Path(os.getenv("AUDITKIT_MEDIA", ""), "ham10000/index.csv")
if not INDEX.exists():
    sys.exit(Path(__file__).with_name("README.md").read_text("utf-8").partition("## Data")[2])

rng = np.random.default_rng(0)
table = pd.read_csv(INDEX, usecols=["path", "mask", "lesion_id", "dx", "source"])
for column in ("path", "mask"):
    table[column] = [str(INDEX.parent / name) for name in table[column]]
table["melanoma"] = table.pop("dx") == "mel"
table["by_image"] = np.where(rng.random(len(table)) < 0.3, "test", "train")
table["by_lesion"] = table.groupby("lesion_id")["by_image"].transform("first")
ROLES = {"image": "path", "target": "melanoma", "entity": "lesion_id", "metric": "roc_auc"}
SCENE = {"object_mask": "mask", "confounders": "source"}

claim = ak.audit(table, split="by_image", **ROLES, **SCENE)
print(claim, end="\n\n")
lesions = next(each for each in claim.findings if each.check == "entity-overlap")
frame = next(each.evidence for each in claim.findings if each.evidence.get("part") == "the frame")
print(f"Price of shared lesions: {lesions.price.inflation}")
print(
    f"The frame alone: AUC {frame['alone']['value']:.3f}, "
    f"within sources {frame['within_confounders']['value']:.3f}"
)
for source, labels in table.groupby("source")["melanoma"]:
    print(f"  {source}: {labels.sum()} melanomas in {len(labels):,} images")

# One source has next to no melanomas. Leave it out, and keep each lesion on one side.
table = table[table["source"] != "vidir_molemax"]
repaired = ak.audit(table, split="by_lesion", **ROLES, **SCENE)

# The data marks no rulers, so THIS STUDY PAINTS ONE ON. The true score is then the unpainted one.
plain = np.stack([Image.open(path).convert("RGB").resize((64, 48)) for path in table["path"]])
RULER = np.zeros((48, 64), dtype=bool)
RULER[43:45, 16:48] = RULER[41:43, 16:48:4] = True


def audit_with_rulers(has_ruler):
    masks = has_ruler[:, None, None] & RULER
    painted = table.assign(path=list(np.where(masks[..., None], 20, plain)), ruler=list(masks))
    settings = {"split": "by_lesion", "artefact_mask": "ruler", "checks": "artefact-reliance"}
    return ak.audit(painted, **ROLES, **settings)


draws = rng.random(len(table))
rulers = audit_with_rulers(draws < np.where(table["melanoma"], 0.8, 0.1))
evened, unpainted = audit_with_rulers(draws < 0.5), audit_with_rulers(draws < 0)
print(f"\n{rulers}\n")

scores = {
    f"Split by image ({claim.verdict})": claim.headline.reported,
    "corrected by the audit": claim.headline.corrected,
    f"By lesion, three sources ({repaired.verdict})": repaired.headline.reported,
    f"Rulers beside melanomas ({rulers.verdict})": rulers.headline.reported,
    "corrected by inpainting": rulers.headline.corrected,
    f"Rulers on half of each class ({evened.verdict})": evened.headline.reported,
    "Never painted": unpainted.headline.reported,
}
figure, ax = plt.subplots(figsize=(7, 3), layout="constrained")
for (name, auc), colour in zip(scores.items(), ["C0"] * 3 + ["C1"] * 4, strict=True):
    print(f"{name}: AUC {auc}")
    ax.plot([auc.low, auc.high], [name, name], color=colour)
    ax.plot(auc.value, name, "o", color=colour)
ax.set(xlabel="ROC AUC, with 95% interval", xlim=(0.5, 1), ylim=(6.5, -0.5))
figure.savefig("dermoscopy.png")
