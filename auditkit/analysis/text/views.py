"""The parts of a text that partial-input tries alone."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from auditkit.analysis.confounding.strata import scored
from auditkit.analysis.text.fields import fields_of
from auditkit.analysis.views import View, gain_over_chance, seen_through
from auditkit.data.sample import Array
from auditkit.evaluation.evaluation import Evaluation
from auditkit.evaluation.modalities.text import word_model
from auditkit.evaluation.thumbnails import linear_model
from auditkit.metrics.registry import get
from auditkit.stats.measuring import measure

_NEARLY_ALL = 0.9


def views(evaluation: Evaluation) -> Iterator[View]:
    """Each field of several, and the length."""
    fields = fields_of(evaluation)
    varied = [name for name in fields if evaluation.table[name].nunique() > 1]
    if len(varied) > 1:
        for name in varied:
            yield View(f"the field {name!r}", word_model(evaluation.labels, [name]), (name,))

    def lengths(inputs: pd.DataFrame) -> Array:
        sizes = np.log1p(inputs[list(fields)].map(len).to_numpy(dtype=float))
        return np.hstack([sizes, sizes**2])

    length = View("the text's length", linear_model(evaluation.labels, lengths), fields)
    yield replace(length, may_hold_signal=_is_one_signal_of_several(evaluation, length))


def _is_one_signal_of_several(evaluation: Evaluation, view: View) -> bool:
    """Spam really is long. So length is a shortcut only where the model does little better."""
    metric, seen = (
        get("roc_auc" if evaluation.labels.classes else "r2"),
        seen_through(evaluation, view),
    )
    gain = gain_over_chance(seen, metric)
    whole = measure(scored(evaluation.sample), metric, seed=evaluation.seed)
    lead = whole.value - seen.score(metric).value
    return gain.low > 0 and gain.value < _NEARLY_ALL * (gain.value + lead)
