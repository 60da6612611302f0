"""One person on both sides: Parkinson's voices."""

import os
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.model_selection import StratifiedKFold, cross_val_score

import auditkit as ak

FILE = Path(os.getenv("AUDITKIT_DATA", ""), "parkinsons_voice/parkinsons_voice.csv")
if not FILE.exists():
    sys.exit(Path(__file__).with_name("README.md").read_text("utf-8").partition("## Data")[2])

voices = pd.read_csv(FILE)
voices["subject"] = voices.pop("name").str.split("_").str[2]  # As in phon_R01_S01_1.
people = voices.groupby("subject")["status"].first()
print(f"{len(voices)} recordings of {len(people)} people, {(people == 0).sum()} of them healthy\n")

model = ExtraTreesClassifier(50, random_state=0)
by_recording = StratifiedKFold(5, shuffle=True, random_state=0)
by_person = ak.LeakFreeSplit(5, entity=voices["subject"])
roles = {"target": "status", "entity": "subject", "deployment": "new-entities", "metric": "roc_auc"}
claim = ak.audit(voices, model=model, cv=by_recording, **roles)
repaired = ak.audit(voices, model=model, cv=by_person, **roles)
print(claim, end="\n\n")
print(f"Split by recording: AUC {claim.headline.reported}, {claim.verdict}")
print(f"  corrected {claim.headline.corrected}")
print(f"Split by person: AUC {repaired.headline.reported}, {repaired.verdict}")

# A control with a known truth: deal the diagnoses out again, so no voice says anything about them.
X, control = voices.drop(columns=["status", "subject"]), {"recording": [], "person": []}
for seed in range(10):
    y = voices["subject"].map(people.sample(frac=1, random_state=seed).set_axis(people.index))
    for unit, cv in {"recording": by_recording, "person": by_person}.items():
        control[unit].append(cross_val_score(model, X, y, cv=cv, scoring="roc_auc").mean())
for unit, scores in control.items():
    print(f"Random diagnoses, split by {unit}: mean AUC {np.mean(scores):.3f}")

figure, ax = plt.subplots(figsize=(7, 2.8), layout="constrained")
for line, (unit, report) in enumerate({"recording": claim, "person": repaired}.items()):
    auc = report.headline.reported
    ax.hlines(line - 0.15, auc.low, auc.high, color="C1")
    real = ax.plot(auc.value, line - 0.15, "o", color="C1")
    dealt = ax.plot(control[unit], [line + 0.15] * 10, "o", color="C0", alpha=0.5)
ax.axvline(0.5, color="grey", linestyle="--")
ax.legend(real + dealt, ["Real diagnoses, 95% interval", "Random diagnoses"], loc="upper left")
ax.set_yticks([0, 1], ["Split by recording", "Split by person"])
ax.set(xlabel="Cross-validated ROC AUC", xlim=(0, 1), ylim=(1.5, -0.5))
figure.savefig("parkinsons.png")
