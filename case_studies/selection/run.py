"""Feature selection before the split: a strong score from pure noise."""

import matplotlib.pyplot as plt
import numpy as np
from sklearn.feature_selection import SelectKBest
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline

import auditkit as ak

rng = np.random.default_rng(0)


def cohort(size):
    """Patients with 2,000 measurements, none of which has anything to do with the label."""
    return rng.normal(size=(size, 2_000)), np.arange(size) % 2


def pipeline():
    return make_pipeline(SelectKBest(k=20), LogisticRegression())


def select_then_split(X, y):
    chosen = SelectKBest(k=20).fit_transform(X, y)  # The leak: this sees every label.
    return cross_val_score(LogisticRegression(), chosen, y, scoring="roc_auc").mean()


def split_then_select(X, y):
    return cross_val_score(pipeline(), X, y, scoring="roc_auc").mean()


X, y = cohort(100)
claim = ak.audit_procedure(select_then_split, X, y)
repaired = ak.audit_procedure(split_then_select, X, y)
print(claim, repaired, sep="\n\n", end="\n\n")

# The same leak, in a table that was cut down before the audit saw it.
blind = ak.audit_procedure(split_then_select, SelectKBest(k=20).fit_transform(X, y), y)

reports = {"Select, then split": claim, "Split, then select": repaired, "Selected earlier": blind}
for name, report in reports.items():
    print(f"{name}: AUC {report.headline.reported.value:.3f}, {report.verdict}")
new_X, new_y = cohort(5_000)
truth = ak.estimate(new_y, pipeline().fit(X, y).predict_proba(new_X)[:, 1])
print(f"On {len(new_y):,} new patients: AUC {truth}")

figure, ax = plt.subplots(figsize=(7, 2.6), layout="constrained")
for line, evaluate in enumerate([select_then_split, split_then_select]):
    shuffled = [evaluate(X, rng.permutation(y)) for _ in range(20)]
    dots = ax.plot(shuffled, line + rng.uniform(-0.15, 0.15, 20), "o", color="C0", alpha=0.5)
    star = ax.plot(evaluate(X, y), line, "*", color="C1", markersize=16)
ax.axvline(0.5, color="grey", linestyle="--")
ax.legend(dots + star, ["Shuffled labels", "Real labels"], loc="lower right")
ax.set_yticks([0, 1], list(reports)[:2])
ax.set(xlabel="Cross-validated ROC AUC", ylim=(1.5, -0.5))
figure.savefig("selection.png")
