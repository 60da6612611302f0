"""A binary sample's rows by falling score, sorted once for all its metrics, checks and charts."""

from dataclasses import dataclass, field
from typing import NamedTuple
from weakref import WeakKeyDictionary

from auditkit.data.blocks import mapped
from auditkit.data.sample import Array, Sample
from auditkit.metrics.ordering import descending


class SortedRows(NamedTuple):
    """The rows' positions, classes and masses, and whether each ends a group of tied rows."""

    order: Array
    positive: Array
    mass: Array
    is_end: Array


@dataclass(eq=False)
class _Kept:
    """A sample's sorted rows, once asked for, and those of each class against the rest."""

    rows: SortedRows | None = None
    of_class: dict[int, "_Kept"] = field(default_factory=dict)


_kept: WeakKeyDictionary[Sample, _Kept] = WeakKeyDictionary()


def sorted_rows(sample: Sample) -> SortedRows:
    """The sort is kept and shared while the sample lives, so it must not be written to."""
    kept = _kept.setdefault(sample, _Kept())
    if kept.rows is None:
        order, is_end = descending(sample.scored)
        is_weighted = sample.weights is not None or sample.counts is not None
        mass = mapped(sample.mass.take, order) if is_weighted else sample.mass
        kept.rows = SortedRows(order, mapped((sample.y == 1).take, order), mass, is_end)
    return kept.rows


def share_sort(sample: Sample, position: int, binary: Sample) -> None:
    """Let every `binary` sample that sets this class against the rest share one sort."""
    kept = _kept.setdefault(sample, _Kept())
    is_same = sample.task == "binary" and position == 1
    _kept[binary] = kept if is_same else kept.of_class.setdefault(position, _Kept())
