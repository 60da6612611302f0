"""Whether look-alike rows share more of their label than their inputs explain."""

import numpy as np

from auditkit.analysis.copies.crossing import Crossing
from auditkit.data.sample import Array
from auditkit.evaluation.boosting import Boosting
from auditkit.evaluation.evaluation import Evaluation
from auditkit.evaluation.sampling import drawn
from auditkit.stats.means import mean_estimate
from auditkit.stats.results import Difference

FEWEST_PAIRS = 20
_MOST_PAIRS = 2000
_ROWS_TO_LEARN_FROM = 4000
_FOLDS = 3


def excess_agreement(copies: Crossing) -> Difference:
    """The correlation of the two rows' errors, by a model that has seen neither row's group.

    Strangers with like inputs draw their labels independently, which gives 0. Copies give 1.
    """
    evaluation, rng = copies.evaluation, copies.evaluation.rng("label agreement")
    what = "pairs of copies, to compare their labels"
    pairs = copies.distinct.where(drawn(copies.distinct.test.size, _MOST_PAIRS, rng, what))
    folds = rng.permutation(copies.groups.max() + 1)[copies.groups] % _FOLDS
    errors = []
    for fold in range(_FOLDS):
        others = evaluation.used_rows[folds[evaluation.used_rows] != fold]
        held = pairs.where(folds[pairs.test] == fold)
        if held.test.size:
            train = rng.permutation(others)[:_ROWS_TO_LEARN_FROM]
            errors.append((held.test, *_errors(evaluation, train, held.test, held.train)))
    rows, first, second = map(np.concatenate, zip(*errors, strict=True))
    variance = (first**2 + second**2).sum(axis=1).mean() / 2
    entities = None if evaluation.entities is None else evaluation.entities[rows]
    return mean_estimate((first * second).sum(axis=1) / (variance or 1), entities=entities)


def _errors(evaluation: Evaluation, train: Array, *sides: Array) -> list[Array]:
    """Each side's labels less their predictions, with a column for each class."""
    y, n_classes = evaluation.y, len(evaluation.labels.classes)
    inputs = evaluation.table[list(evaluation.features)]
    model = Boosting(is_regressor=not n_classes, quick=True).fit(inputs.take(train), y[train])
    if not n_classes:
        return [(y[rows] - model.predict(inputs.take(rows)))[:, None] for rows in sides]
    errors = [np.eye(n_classes)[y[rows]] for rows in sides]
    for rows, error in zip(sides, errors, strict=True):
        error[:, model.classes_] -= model.predict_proba(inputs.take(rows))[:, : len(model.classes_)]
    return errors
