"""Read the tables of one audit together."""

import os
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import pandas as pd

from auditkit.data.reading.memory import Layout, as_frame, check_alignment, with_target
from auditkit.data.reading.options import ReadOptions


@dataclass(frozen=True, eq=False)
class Tables:
    frames: dict[str, pd.DataFrame]
    notes: tuple[str, ...] = ()
    target: str | None = None
    layout: Layout = "frame"


def read_table(path: Any, **options: Any) -> pd.DataFrame:
    return read_tables({"data": path}, ReadOptions(**options)).frames["data"]


def read_tables(
    sources: Mapping[str, object], options: ReadOptions = ReadOptions(), *, labels: Sequence[str] = ()
) -> Tables:
    frames, target, layout = {}, None, "frame"
    for name, source in sources.items():
        if isinstance(source, str | os.PathLike):
            frame = pd.read_csv(sys.stdin if source == "-" else source, low_memory=False)
        elif isinstance(source, tuple):
            check_alignment(*source, name)
            frame, layout = as_frame(source[0], name)
            frame, target = with_target(frame, source[1], "target", name), "target"
        else:
            frame, layout = as_frame(source, name)
        frames[name] = frame.reset_index(drop=True)
    return Tables(frames, (), target, layout)
