"""COMPAS: a subgroup audit, ending in a PDF for an ethics board."""

import os
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

import auditkit as ak

FILE = Path(os.getenv("AUDITKIT_DATA", ""), "compas/compas.csv.gz")
if not FILE.exists():
    sys.exit(Path(__file__).with_name("README.md").read_text("utf-8").partition("## Data")[2])

# The file also describes the two years that followed. Only what was known at screening is read.
KNOWN = ["race", "sex", "age", "priors_count", "juv_fel_count", "c_charge_degree"]
people = pd.read_csv(FILE, usecols=[*KNOWN, "decile_score", "two_year_recid"])
ROLES = {"target": "two_year_recid", "scores": "decile_score", "threshold": 5}
GROUPS = ["African-American", "Caucasian"]
RATES = ["roc_auc", "precision", "false_positive_rate", "false_negative_rate"]


def rates(table):
    found = ak.slice_metrics(table[table["race"].isin(GROUPS)], by="race", metrics=RATES, **ROLES)
    values = found.pivot(index="metric", columns="group", values="value").loc[RATES, GROUPS]
    values.loc["prevalence"] = table.groupby("race")["two_year_recid"].mean()
    print(values.round(3).to_string(index_names=False))
    return values


claim = ak.audit(
    people,
    metric="roc_auc",
    subgroups=["race", "sex"],
    intended_use="Rates a defendant's risk of a new offence. Deciles 5 to 10 count as high.",
    data_origin="Broward County, Florida, 2013 and 2014, as compiled by ProPublica.",
    metric_rationale="The score ranks people, and each of its two errors falls on someone else.",
    who_is_harmed="Defendants wrongly rated high risk, and victims of those wrongly rated low.",
    **ROLES,
)
print(claim, end="\n\n")
claim.save("compas.pdf")
print("One threshold for all:")
before = rates(people)
strict = ak.audit(people, subgroups="race", fairness="equalised-odds", **ROLES)
print(f"Audit for equalised odds: {strict.verdict}\n")

# What would equal false positive rates cost? Choose on one half of the people, judge on the other.
pair = people[people["race"].isin(GROUPS)]
chosen_on = pair.sample(frac=0.5, random_state=0)
judged_on = pair.drop(chosen_on.index)
cleared = chosen_on[chosen_on["two_year_recid"] == 0]
black, white = (cleared["decile_score"][cleared["race"] == group] for group in GROUPS)
shift = min(range(5), key=lambda by: abs((black - by >= 5).mean() - (white >= 5).mean()))
shifted = judged_on["decile_score"] - shift * (judged_on["race"] == GROUPS[0])
judged_on = judged_on.assign(decile_score=shifted)
print(f"A threshold of {5 + shift} for African-American defendants, on the other half:")
after = rates(judged_on)
repaired = ak.audit(judged_on, subgroups="race", fairness="equalised-odds", **ROLES)
print(f"Audit for equalised odds between these two groups: {repaired.verdict}")

figure, axes = plt.subplots(1, 2, figsize=(8, 3.4), sharey=True, layout="constrained")
for ax, metric in zip(axes, ["false_positive_rate", "recall"], strict=True):
    ak.plots.subgroups(claim, ax, metric=metric)
figure.savefig("compas.png")
