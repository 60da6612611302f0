"""Hospital, not patient: the four-site heart data."""

import os
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.model_selection import LeaveOneGroupOut, cross_val_predict

import auditkit as ak

FILE = Path(os.getenv("AUDITKIT_DATA", ""), "heart_4sites/heart_4sites.csv")
if not FILE.exists():
    sys.exit(Path(__file__).with_name("README.md").read_text("utf-8").partition("## Data")[2])

patients = pd.read_csv(FILE, na_values="?", dtype={"site": "category"})
patients["disease"] = patients.pop("num") > 0
model = HistGradientBoostingClassifier(max_depth=3, max_iter=50, random_state=0)
roles = {"target": "disease", "confounders": "site", "metric": "roc_auc"}

claim = ak.audit(patients, model=model, cv=5, **roles)
print(claim, end="\n\n")
shortcut = next(found for found in claim.findings if found.check == "confounder-shortcut")
print(f"With the site column: AUC {claim.headline.reported}, {claim.verdict}")
print(f"  within hospitals {claim.headline.corrected}")
print(f"  the hospital alone {shortcut.evidence['confounder_alone']['value']:.3f}")

# The obvious repair is to delete the column.
X = patients.drop(columns=["disease", "site"])
blinded = ak.audit(patients, model=model, cv=5, features=list(X), checks="shortcuts", **roles)
print(f"Without it: AUC {blinded.headline.reported}, {blinded.verdict}")
print(f"  within hospitals {blinded.headline.corrected}")

# The real one is to score each hospital by a model that never saw it, and give each its own figure.
sites = {"cv": LeaveOneGroupOut(), "groups": patients["site"]}
risks = cross_val_predict(model, X, patients["disease"], method="predict_proba", **sites)
patients["risk"] = risks[:, 1]
print("Each hospital, by a model of the other three:")
external = {}
for site, rows in patients.groupby("site", observed=True):
    external[site] = ak.audit(rows, target="disease", scores="risk", metric="roc_auc")
    print(
        f"  {site}: {rows['disease'].sum()} of {len(rows)} ill, "
        f"AUC {external[site].headline.reported}, {external[site].verdict}"
    )

scores = {"All hospitals pooled": claim.headline.reported}
scores["Within hospitals"] = claim.headline.corrected
scores |= {f"{site}, unseen": report.headline.reported for site, report in external.items()}
figure, ax = plt.subplots(figsize=(7, 2.8), layout="constrained")
for name, auc in scores.items():
    ax.plot([auc.low, auc.high], [name, name], color="C0")
    ax.plot(auc.value, name, "o", color="C0")
ax.axvline(0.5, color="grey", linestyle="--")
ax.set(xlabel="ROC AUC, with 95% interval", ylim=(5.5, -0.5))
figure.savefig("heart.png")
