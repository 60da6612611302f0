"""Fraud: 95% accuracy that catches next to nothing."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.linear_model import LogisticRegression

import auditkit as ak

rng = np.random.default_rng(0)
INPUTS = ["amount", "distance", "velocity"]
FALSE_ALERT, MISSED_FRAUD = 5, 100
COST = ak.metrics.get("expected_cost", costs=[[0, FALSE_ALERT], [MISSED_FRAUD, 0]])


def payments(size):
    table = pd.DataFrame(rng.normal(size=(size, 3)), columns=INPUTS)
    return table.assign(fraud=rng.random(size) < expit(table @ [0.7, 0.5, 0.4] - 3.35))


train, validation, test, future = map(payments, [10_000, 5_000, 5_000, 1_000_000])
model = LogisticRegression().fit(train[INPUTS], train["fraud"])
for table in (validation, test, future):
    table["risk"] = model.predict_proba(table[INPUTS])[:, 1]

claim = ak.audit(test, target="fraud", scores="risk", metric="accuracy")
print(claim, end="\n\n")
for name in ("accuracy", "recall", "roc_auc"):
    print(f"{name}: {claim.metrics[name]}")

# Both thresholds are chosen on the validation rows, and scored on the test rows.
thresholds = {"default": 0.5}
for name, goal in {"budget": "precision@100", "cheapest": COST}.items():
    choice = ak.choose_threshold(validation["fraud"], validation["risk"], metric=goal)
    thresholds[name] = choice.threshold

costs, true_costs = {}, {}
for name, threshold in thresholds.items():
    alerts = test["risk"] >= threshold
    costs[name] = ak.estimate(test["fraud"], alerts, metric=COST)
    true_costs[name] = ak.estimate(future["fraud"], future["risk"] >= threshold, metric=COST).value
    print(
        f"{name}: threshold {threshold:.3f}, {alerts.sum():,} flagged, "
        f"{test['fraud'][alerts].sum()} of {test['fraud'].sum()} frauds caught, "
        f"accuracy {ak.metrics.accuracy(test['fraud'], alerts):.3f}\n"
        f"  cost of a payment {costs[name]}, true cost {true_costs[name]:.3f}"
    )

repaired = ak.audit(
    test,
    target="fraud",
    scores="risk",
    threshold=thresholds["cheapest"],
    costs={"false_positive": FALSE_ALERT, "false_negative": MISSED_FRAUD},
)
print(f"Best threshold in theory: {FALSE_ALERT / (FALSE_ALERT + MISSED_FRAUD):.3f}")
print(f"Audit by cost at the cheapest threshold: {repaired.verdict}")

cuts = ak.metrics.threshold_table(test["fraud"], test["risk"], thresholds=np.geomspace(0.005, 0.6))
figure, ax = plt.subplots(figsize=(7, 3.4), layout="constrained")
ax.semilogx(cuts["threshold"], (FALSE_ALERT * cuts["fp"] + MISSED_FRAUD * cuts["fn"]) / len(test))
for name, threshold in thresholds.items():
    ax.vlines(threshold, costs[name].low, costs[name].high, color="black")
    ax.plot(threshold, costs[name].value, "ko")
    ax.text(threshold * 0.95, costs[name].high, name, ha="right", va="top")
ax.set(xlabel="Threshold", ylabel="Cost of a payment, with 95% interval")
figure.savefig("fraud.png")
