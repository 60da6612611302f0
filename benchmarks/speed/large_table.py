"""Write a table of any length as Parquet files, and keep count of what is true of it."""

from collections import Counter
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

LEVELS = 2**22  # Scores lie on this grid, so that counting them gives the exact AUC.
COPIED, SHARED, ROWS_OF_A_USER, SITES = 10, 4, 5, 8


def write(folder, files, rows):
    """Each file is half train and half test rows.

    One test row in `COPIED` copies a train row's inputs and label, and is scored from memory. One
    test user in `SHARED` is in train.
    """
    half, counts = rows // 2, Counter()
    scores = {name: np.zeros((2, LEVELS)) for name in ("test", "novel", "old", "new")}
    at = np.arange(rows)
    is_test = at >= half
    is_copy = is_test & (at % COPIED == 0)
    for file in range(files):
        rng = np.random.default_rng([0, file])
        inputs = rng.standard_normal((3, rows), dtype=np.float32)
        site = rng.integers(0, SITES, rows, dtype=np.int8)
        y = (inputs[0] + 0.3 * inputs[1] + rng.logistic(size=rows) > 0.8).astype(np.int8)
        for column in (*inputs, site, y):
            column[is_copy] = column[at[is_copy] - half]
        user = at // ROWS_OF_A_USER
        is_shared = is_test & (user % SHARED == 0)
        user = np.where(is_shared, user - half // ROWS_OF_A_USER, user) + file * rows
        odds = {"old": inputs[0] - 0.8, "new": inputs[0] + 0.3 * inputs[1] - 0.8}
        odds = {name: np.where(is_copy, 10 * y - 5, each) for name, each in odds.items()}
        levels = {name: _level(each) for name, each in odds.items()}
        for name, model, kept in (
            ("test", "old", is_test),
            ("novel", "old", is_test & ~is_copy),
            ("old", "old", slice(None)),
            ("new", "new", slice(None)),
        ):
            np.add.at(scores[name], (y[kept], levels[model][kept]), 1.0)
        counts.update(copied=int(is_copy.sum()), shared=int(is_shared.sum()))
        positive = is_test & (y == 1)
        for name, kept in (("positive", positive), ("found", positive & (odds["old"] >= 0))):
            counts.update({(name, code): n for code, n in enumerate(np.bincount(site[kept]))})
        columns = dict(zip("abc", inputs, strict=True)) | {"site": site, "user": user, "y": y}
        columns |= {name: (level / LEVELS).astype(np.float32) for name, level in levels.items()}
        columns["split"] = pa.DictionaryArray.from_arrays(is_test.astype("i1"), ["train", "test"])
        path = Path(folder, f"{file:03}.parquet")
        pq.write_table(pa.table(columns), path, use_dictionary=["site", "y", "split"])
    return counts, {name: _auc(*each) for name, each in scores.items()}


def _level(log_odds):
    return (LEVELS / (1 + np.exp(-log_odds.astype(float)))).astype(np.int64)


def _auc(negatives, positives):
    beaten = np.cumsum(negatives) - negatives / 2
    return float(positives @ beaten / positives.sum() / negatives.sum())
