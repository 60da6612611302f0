"""Text: copied spam, and inference from the hypothesis alone."""

import os
import sys
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.feature_extraction.text import CountVectorizer, TfidfVectorizer
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import auditkit as ak

SMS = Path(os.getenv("AUDITKIT_MEDIA", ""), "sms_spam/sms_spam.csv.gz")
SNLI = Path(os.getenv("AUDITKIT_MEDIA", ""), "snli/snli.csv.gz")
if not (SMS.exists() and SNLI.exists()):
    sys.exit(Path(__file__).with_name("README.md").read_text("utf-8").partition("## Data")[2])

messages = pd.read_csv(SMS, usecols=["text", "label"])
train, test = train_test_split(messages, stratify=messages["label"], random_state=0)
roles = {"text": "text", "target": "label", "pos_label": "spam", "metric": "recall"}
model = make_pipeline(TfidfVectorizer(), LinearSVC(random_state=0))
spam = ak.audit(test, train=train, model=model, **roles)
print(spam, end="\n\n")

# Find the copies again without the audit: texts that share half of their five-character runs.
runs = CountVectorizer(analyzer="char", ngram_range=(5, 5), binary=True).fit(messages["text"])
in_test, in_train = runs.transform(test["text"]), runs.transform(train["text"])
shared = (in_test @ in_train.T).toarray()
sizes = np.add.outer(np.ravel(in_test.sum(axis=1)), np.ravel(in_train.sum(axis=1)))
alike = shared / (sizes - shared).clip(1) >= 0.5
alike |= test["text"].str.lower().to_numpy()[:, None] == train["text"].str.lower().to_numpy()
is_spam, is_copy = test["label"] == "spam", alike.any(axis=1)
caught = clone(model).fit(train["text"], train["label"]).predict(test["text"]) == "spam"
print(f"{is_copy.sum()} test messages have a copy in train: {is_copy[is_spam].mean():.0%} of spam")
scores = {"All spam": spam.headline.reported}
for name, rows in {"Copied spam": is_copy, "Novel spam": ~is_copy}.items():
    scores[name] = ak.estimate(is_spam[rows], caught[rows], metric="recall")

# If the copies explain that gap, recall will fall once they are gone from train.
clean = train[~alike.any(axis=0)]
purged = ak.audit(test, train=clean, model=model, checks="contamination", **roles)
scores["All spam, no copy in train"] = purged.headline.reported
for name, recall in scores.items():
    print(f"{name}: recall {recall}")
print(f"Audit without {len(train) - len(clean)} train messages: {purged.verdict}\n")

pairs = pd.read_csv(SNLI, usecols=["premise", "hypothesis", "label", "split"])
roles = {"text": ["premise", "hypothesis"], "target": "label", "metric": "accuracy"}
claim = ak.audit(pairs, split="split", **roles)
print(claim, end="\n\n")

# Keep equally many test pairs of each label for each guess that the hypothesis alone suggests.
words = pairs[roles["text"]].map(lambda text: set(text.lower().split()))
pairs["new_words"] = [len(said - given) for given, said in words.itertuples(index=False)]
train, test = (pairs[pairs["split"] == side].drop(columns="split") for side in ("train", "test"))
guesser = make_pipeline(TfidfVectorizer(ngram_range=(1, 2)), LinearSVC(C=0.1, random_state=0))
guesses = guesser.fit(train["hypothesis"], train["label"]).predict(test["hypothesis"])
cells = test.groupby([guesses, "label"])
fair = cells.sample(cells.size().min(), random_state=0)
repaired = ak.audit(fair, train=train, checks="partial-input", **roles)
comparing = ak.audit(fair, train=train, checks="partial-input", features="new_words", **roles)
accuracies = {"All pairs": claim, "Balanced pairs": repaired, "Balanced, with new words": comparing}
alone = ak.audit(fair, train=train, checks="no-skill", **roles | {"text": "hypothesis"})
print(f"{len(fair):,} of {len(test):,} test pairs are kept")
for name, report in accuracies.items():
    print(f"{name}: accuracy {report.headline.reported}, {report.verdict}")
print(f"Balanced, hypothesis alone: accuracy {alone.headline.reported}")

figure, axes = plt.subplots(2, figsize=(7, 4.2), layout="constrained")
panels = scores, {name: report.headline.reported for name, report in accuracies.items()}
for ax, panel, label in zip(axes, panels, ["Recall of spam", "Accuracy of inference"], strict=True):
    for name, score in panel.items():
        ax.plot([score.low, score.high], [name, name], color="C0")
        ax.plot(score.value, name, "o", color="C0")
    ax.set(xlabel=f"{label}, with 95% interval", ylim=(len(panel) - 0.5, -0.5))
axes[1].axvline(1 / 3, color="grey", linestyle="--")
figure.savefig("text.png")
