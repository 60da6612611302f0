"""What the user has said about when each input becomes known."""

import numpy as np

from auditkit.analysis.leaks.leak import Leak
from auditkit.data.columns import codes, is_numeric, is_temporal, numbers
from auditkit.data.sample import Array
from auditkit.errors import InputError
from auditkit.evaluation.evaluation import Evaluation


def declared(evaluation: Evaluation) -> tuple[list[Leak], set[str]]:
    """The inputs that cannot be known at prediction time, and those that are."""
    roles = evaluation.roles
    leaks, trusted = [], set(roles.available)
    for name in evaluation.features:
        if name == roles.target:
            leaks.append(Leak(name, "target", "is the target itself", is_proven=True))
        elif name in roles.unavailable:
            reason = "is declared unknown at prediction time"
            leaks.append(Leak(name, "declared", reason, is_proven=True))
        elif name in roles.known_at:
            delays = _delays(evaluation, name)
            if late := int((delays > 0).sum()):
                reason = f"became known after {roles.time!r} in {late:,} of {len(delays):,} rows"
                leaks.append(Leak(name, "declared", reason, is_proven=True))
            elif not np.isnan(delays).any():
                trusted.add(name)
    return leaks, trusted


def _delays(evaluation: Evaluation, name: str) -> Array:
    """How long after the prediction each value became known; NaN where that is not recorded."""
    table, time, stamp = evaluation.table, evaluation.roles.time, evaluation.roles.known_at[name]
    assert time is not None
    known, predicted = table[stamp], table[time]
    are_ordered = is_numeric(known) and is_numeric(predicted)
    if not are_ordered or is_temporal(known) != is_temporal(predicted):
        raise InputError(
            f"{stamp!r} ({known.dtype}) cannot be compared with {time!r} ({predicted.dtype}). "
            "Make both of them dates, or both numbers."
        )
    rows = evaluation.used_rows
    delays = (numbers(known) - numbers(predicted))[rows]
    return np.where(np.isnan(delays) & (codes(table[name])[rows] < 0), 0, delays)
