"""The tables and models that whole audits are timed on. deepchecks' environment reads this too."""

import numpy as np
import pandas as pd
from scipy.special import expit, softmax
from sklearn.ensemble import HistGradientBoostingClassifier

_EFFECTS = 1 / np.sqrt(np.arange(1, 11))
SCORED = (
    "two classes",
    "a rare class",
    "three classes",
    "a quantity",
    "weights",
    "entities",
    "subgroups",
)


def clean_table(rows, columns):
    """Normal inputs, of which the first ten decide the label `y`."""
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(rows, columns))
    odds = inputs[:, :10] @ _EFFECTS + 0.7 * inputs[:, 0] * inputs[:, 1] - 1
    table = pd.DataFrame(inputs, columns=[f"x{at}" for at in range(columns)])
    return table.assign(y=(odds + rng.logistic(size=rows) > 0).astype(int))


def flawed_table(rows, columns):
    """With patients, dates, sites and text, a `leak`, and 2% of the rows entered twice."""
    rng, table = np.random.default_rng(1), clean_table(rows, columns)
    table = table.assign(
        leak=table["y"] + rng.normal(scale=0.25, size=rows),
        patient=rng.integers(rows // 4, size=rows),
        day=pd.Timestamp("2020") + pd.to_timedelta(rng.integers(1000, size=rows), unit="D"),
        site=rng.choice(list("ABCDEFGH"), rows),
        sex=rng.choice(["female", "male"], rows),
        town=np.char.add("town ", rng.integers(200, size=rows).astype(str)),
    )
    return table.take(np.arange(rows) % (rows - rows // 50)).reset_index(drop=True)


def scored_table(kind, rows):
    """The arguments of an audit of a sound model's output, in as few columns as it can be."""
    rng = np.random.default_rng(0)
    if kind == "a quantity":
        table = pd.DataFrame({"guess": rng.normal(size=rows)})
        table["y"] = table["guess"] + rng.normal(size=rows)
        return {"data": table, "target": "y", "predictions": "guess"}
    if kind == "three classes":
        risks = softmax(rng.normal(0, 2, (rows, 3)), axis=1)
        y = (rng.random((rows, 1)) > risks[:, :2].cumsum(axis=1)).sum(axis=1)
        table = pd.DataFrame(risks, columns=[*"abc"]).assign(y=y)
        return {"data": table, "target": "y", "scores": dict(enumerate("abc"))}
    risk = expit(rng.normal(-6 if kind == "a rare class" else -1, 2, rows))
    table = pd.DataFrame({"y": (rng.random(rows) < risk).astype(int), "risk": risk})
    arguments = {"data": table, "target": "y", "scores": "risk"}
    if kind == "weights":
        table["weight"], arguments["sample_weight"] = rng.uniform(0.5, 2, rows), "weight"
    elif kind == "entities":
        table["user"], arguments["entity"] = rng.integers(rows // 5, size=rows), "user"
    elif kind == "subgroups":
        table["site"], arguments["subgroups"] = rng.integers(8, size=rows), ["site"]
    return arguments


def held_out(table):
    """The train rows, and the last fifth as test rows."""
    cut = len(table) * 4 // 5
    return table[:cut], table[cut:]


def boosting(train):
    return HistGradientBoostingClassifier(random_state=0).fit(train.drop(columns="y"), train["y"])
