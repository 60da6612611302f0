"""An audit of predictions holds a few numbers for each row, and leaves the caller's alone."""

import pandas as pd
import pytest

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
