"""Exact and near copies among texts. Rows are copies only if they are so in every field."""

import numpy as np
import pandas as pd

from auditkit.analysis.text.fields import fields_of
from auditkit.analysis.text.minhash import alike_pairs
from auditkit.data.sample import Array
from auditkit.evaluation.evaluation import Evaluation
from auditkit.evaluation.tokens import folded
from auditkit.stats.notation import shortened


def exact_groups(evaluation: Evaluation) -> Array:
    """A code for each table row, shared by texts that differ at most in case and spacing."""
    # A row without any text is a copy of nothing.
    keys = (row if any(row) else at for at, row in enumerate(_rows(evaluation)))
    groups: Array = pd.factorize(np.fromiter(keys, dtype=object))[0]
    return groups


def near_pairs(evaluation: Evaluation) -> tuple[Array, Array, Array]:
    """First rows, second rows and their Jaccard similarities."""
    distinct = {row: at for at, row in enumerate(_rows(evaluation)) if any(row)}
    rows = np.fromiter(distinct.values(), dtype=np.int64)
    fields = list(zip(*distinct, strict=True)) or [()]
    first, second, similarity = alike_pairs(fields, evaluation.rng("text copies"))
    return rows[first], rows[second], similarity


def examples(evaluation: Evaluation, first: Array, second: Array) -> list[dict[str, object]]:
    """Each test text beside its copy in train."""
    texts = evaluation.table[list(fields_of(evaluation))]
    return [
        {
            "caption": f"Test row {a:,} and train row {b:,}",
            "texts": [" | ".join(map(shortened, texts.iloc[row])) for row in (a, b)],
        }
        for a, b in zip(first, second, strict=True)
    ]


def _rows(evaluation: Evaluation) -> list[tuple[str, ...]]:
    fields = (evaluation.table[name] for name in fields_of(evaluation))
    plain = ([" ".join(folded(text).split()) for text in texts] for texts in fields)
    return list(zip(*plain, strict=True))
