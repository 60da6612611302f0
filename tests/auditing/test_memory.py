"""An audit of predictions holds a few numbers for each row, and leaves the caller's alone."""

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import accuracy_score, matthews_corrcoef

import auditkit as ak
from benchmarks.speed.tables import SCORED, scored_table
from benchmarks.speed.timing import peak_megabytes

# pandas 2 cannot share a table safely, so an audit copies it.
MOST = 5 if pd.__version__.startswith("2.") else 4


@pytest.mark.parametrize("kind", SCORED)
def test_each_further_row_takes_under_four_times_its_size(kind):
    ak.audit(**scored_table(kind, 500))  # Imports would count as memory.
    peaks, sizes = [], []
    for rows in (40_000, 120_000):
        arguments = scored_table(kind, rows)
        before = arguments["data"].copy()
        peaks.append(peak_megabytes(lambda given=arguments: ak.audit(**given)))
        sizes.append(before.memory_usage().sum() / 1e6)
        pd.testing.assert_frame_equal(arguments["data"], before)
    assert peaks[1] - peaks[0] < MOST * (sizes[1] - sizes[0])


@pytest.mark.parametrize("n_classes", [127, 128, 129])
def test_narrow_predictions_hold_every_class(n_classes):
    rng = np.random.default_rng(0)
    y = np.arange(8 * n_classes) % n_classes
    scores = np.eye(n_classes)[y] + 1.1 * rng.random((len(y), n_classes)) ** 50
    table = pd.DataFrame(scores).rename(columns=str).assign(y=y)
    report = ak.audit(table, target="y", scores={at: str(at) for at in range(n_classes)})
    for name, peer in (("accuracy", accuracy_score), ("mcc", matthews_corrcoef)):
        assert report.metrics[name].value == pytest.approx(peer(y, scores.argmax(axis=1)))


def test_your_own_metric_is_handed_labels_that_cannot_overflow():
    def profit(y, y_pred):
        return np.mean(y_pred * 1000 * y - y_pred * 100)

    arguments = scored_table("two classes", 300)
    y, is_flagged = arguments["data"]["y"], arguments["data"]["risk"] >= 0.5
    expected = (1000 * (y & is_flagged).sum() - 100 * is_flagged.sum()) / 300
    assert ak.audit(**arguments, metric=profit).metrics["profit"].value == pytest.approx(expected)
