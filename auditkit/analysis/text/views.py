"""The parts of a text that partial-input tries alone."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from auditkit.analysis.text.fields import fields_of
from auditkit.analysis.views import View
from auditkit.data.sample import Array
from auditkit.evaluation.evaluation import Evaluation
from auditkit.evaluation.modalities.text import word_model
from auditkit.evaluation.thumbnails import linear_model

# Spam really is long. So length is a shortcut only where the model does little better.
_FAIR_SHARE_OF_LENGTH = 0.9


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

    model = linear_model(evaluation.labels, lengths)
    yield View("the text's length", model, fields, _FAIR_SHARE_OF_LENGTH)
