"""Energy demand: MSE, MAE and the three bad days."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.linear_model import LinearRegression

import auditkit as ak

rng = np.random.default_rng(0)
NOISE = 1.0


def days(size):
    """Demand rises with the cold, and falls at weekends and on three holidays in 120 days."""
    day = np.arange(size)
    table = pd.DataFrame({"day": day, "cold": rng.normal(size=size), "weekend": day % 7 >= 5})
    table["holiday"] = np.isin(day % 120, [24, 58, 101])
    usual = 100 + 3 * table["cold"] - 12 * table["weekend"] - 30 * table["holiday"]
    return table.assign(demand=usual + NOISE * rng.normal(size=size))


past, test, later = days(720), days(120), days(360)
MODELS = {
    "calendar": ["weekend", "holiday"],
    "weather": ["weekend", "cold"],
    "both": ["weekend", "cold", "holiday"],
}
for name, inputs in MODELS.items():
    model = LinearRegression().fit(past[inputs], past["demand"])
    test[name], later[name] = model.predict(test[inputs]), model.predict(later[inputs])

claim = ak.audit(test, target="demand", predictions="weather", metric="mae", ignore=list(MODELS))
print(claim, end="\n\n")

rivals = {name: test[name] for name in ("calendar", "weather")}
comparisons = {name: ak.compare(test["demand"], rivals, metric=name) for name in ("mae", "mse")}
for metric, found in comparisons.items():
    gap = found.differences["weather"]
    print(f"{metric}: calendar {found.estimates['calendar']}, weather {found.estimates['weather']}")
    print(f"  difference {gap}")

squared = (test["weather"] - test["demand"]) ** 2
worst = squared.nlargest(3)
print(f"The 3 worst days hold {worst.sum() / squared.sum():.0%} of the squared error.")
print(f"Holidays among them: {test['holiday'][worst.index].sum()}")

# The test days suggested the repair, so later days must judge it.
repaired = ak.audit(later, target="demand", predictions="both", metric="mae", ignore=list(MODELS))
least_mae = NOISE * np.sqrt(2 / np.pi)
print(f"With holidays, on {len(later)} later days: {repaired.verdict}")
print(f"  mae {repaired.metrics['mae']}, least possible {least_mae:.3f}")
print(f"  mse {repaired.metrics['mse']}, least possible {NOISE**2:.3f}")

figure, axes = plt.subplots(1, 2, figsize=(7, 3), sharey=True, layout="constrained")
for ax, name in zip(axes, rivals, strict=True):
    ax.bar(test["day"], test[name] - test["demand"], 1, color=np.where(test["holiday"], "C1", "C0"))
    ax.set(title=f"The {name} model", xlabel="Day (holidays in orange)")
axes[0].set_ylabel("Forecast less demand")
figure.savefig("energy.png")
