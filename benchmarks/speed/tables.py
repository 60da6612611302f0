"""The tables and models that whole audits are timed on. deepchecks' environment reads this too."""

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier

_EFFECTS = 1 / np.sqrt(np.arange(1, 11))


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


def held_out(table):
    """The train rows, and the last fifth as test rows."""
    cut = len(table) * 4 // 5
    return table[:cut], table[cut:]


def boosting(train):
    return HistGradientBoostingClassifier(random_state=0).fit(train.drop(columns="y"), train["y"])
