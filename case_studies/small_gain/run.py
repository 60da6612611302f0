"""Is AUC 0.955 better than 0.95? Is NDCG 0.81 better than 0.80?"""

import matplotlib.pyplot as plt
import numpy as np
from scipy.stats import norm

import auditkit as ak

rng = np.random.default_rng(0)


def classifiers(size, **aucs):
    """Labels, 5% of them positive, and scores with these true AUCs, whose errors correlate."""
    y, shared = rng.random(size) < 0.05, rng.normal(size=size)
    noise = {name: 0.8**0.5 * shared + 0.2**0.5 * rng.normal(size=size) for name in aucs}
    return y, {name: 2**0.5 * norm.ppf(auc) * y + noise[name] for name, auc in aucs.items()}


def aucs(size, metric="roc_auc"):
    return ak.compare(*classifiers(size, old=0.95, new=0.955), metric=metric)


def ndcgs(queries):
    """Two rankers of 20 items a query, whose true NDCG@10 is about 0.80 and 0.81."""
    relevance, shared = rng.binomial(3, 0.25, 20 * queries), rng.normal(size=20 * queries)
    old, new = (w * relevance + shared + rng.normal(0, 0.5, len(shared)) for w in (1.13, 1.185))
    query = np.arange(len(shared)) // 20
    return ak.compare(relevance, {"old": old, "new": new}, query=query, metric="ndcg@10")


def show(name, comparison):
    old, new = comparison.estimates.values()
    gap = comparison.differences["new"]
    print(f"{name}: {old.value:.3f} to {new.value:.3f}, gain {gap}")
    return gap


first = show("AUC, 2,000 rows", aucs(2_000))
truth = show("AUC, 1,000,000 rows", aucs(1_000_000))
print(f"Rows needed: {first.rows_needed:,} by the first, {truth.rows_needed:,} by the second")
power = {}
for size in (2_000, 8_000, truth.rows_needed, 64_000):
    power[size] = np.mean([aucs(size).differences["new"].verdict == "better" for _ in range(100)])
    print(f"  {size:,} rows show the gain in {power[size]:.0%} of 100 test sets")

# Twenty candidates, none of them truly better than the old model.
alone, among_all = [], []
for _ in range(100):
    y, scores = classifiers(2_000, old=0.95, **{f"try {n}": 0.95 for n in range(20)})
    twenty = ak.compare(y, scores).differences
    best = max(twenty, key=lambda name: twenty[name].value)
    alone.append(ak.compare(y, {"old": scores["old"], best: scores[best]}).differences[best])
    among_all.append(twenty[best])
luck = np.mean([gap.value for gap in alone])
false_wins = [np.mean([gap.verdict == "better" for gap in gaps]) for gaps in (alone, among_all)]
print(f"The best of 20 equal models gains {luck:.3f} on average, in 100 searches")
print("  called better in {:.0%} if shown alone, in {:.0%} among all 20".format(*false_wins))

# A team that reads 5% of 1,000 cases a day.
precision = show("Precision in the top 5%", aucs(1_000_000, "precision@50000"))
print(f"  more cases caught in 50 alerts: {precision.worth(50)}")

few, many = show("NDCG, 200 queries", ndcgs(200)), show("NDCG, 20,000 queries", ndcgs(20_000))
print(f"  rows needed: {many.rows_needed:,}, or {many.rows_needed // 20:,} queries")
print(f"  more clicks in 1,000,000 queries: {many.worth(1e6, rate=0.002 / 0.01)}")

figure, (left, right) = plt.subplots(1, 2, figsize=(8, 3.2), layout="constrained")
left.plot(list(power), list(power.values()), "o-")
left.locator_params("x", nbins=4)
left.axhline(0.8, color="grey", linestyle="--")
left.set(title="A true gain of 0.005", xlabel="Test rows", ylabel="Share that show it", ylim=(0, 1))
gaps = sorted(twenty.values(), key=lambda gap: gap.value)
right.vlines(range(20), [gap.low for gap in gaps], [gap.high for gap in gaps])
right.plot([gap.value for gap in gaps], "o")
right.axhline(0, color="grey", linestyle="--")
right.set(title="No true gain", xlabel="Twenty candidates", ylabel="Gain in AUC", xticks=[])
figure.savefig("small_gain.png")
