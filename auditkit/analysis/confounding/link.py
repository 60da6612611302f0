"""The link between a confounder and the label: its strength, and the score without it."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtr

from auditkit.analysis.confounding.strata import Stratified, label_classes, scored
from auditkit.analysis.halves import halved
from auditkit.data.sample import Array, Sample
from auditkit.data.sorting import distinct
from auditkit.errors import CannotScore
from auditkit.evaluation.repairs.columns import DropColumns
from auditkit.evaluation.splits import Split, deal_groups
from auditkit.stats.measuring import measure
from auditkit.stats.results import Estimate

_MOST_REFITS = 5


def score_alone(stratified: Stratified) -> Estimate:
    """The score of giving each row its stratum's mean label, learnt on the other half of rows."""
    evaluation = stratified.evaluation
    sample, is_first = halved(evaluation.out_of_fold, evaluation.rng("confounder alone"))
    coded = stratified.strata.codes[sample.identities]
    guesses = _means(sample, coded, is_first)[coded]
    guesses[is_first] = _means(sample, coded, ~is_first)[coded[is_first]]
    guessed = replace(
        sample,
        scores=guesses if sample.classes else None,
        predictions=None if sample.classes else guesses,
        folds=is_first.astype(np.int64),
        rows=None,
    )
    return measure(guessed.take(guessed.observations > 0), stratified.metric)


def p_unlinked(stratified: Stratified) -> float:
    """The p-value against the confounder alone doing no better than chance."""
    alone, chance = score_alone(stratified), 0.5 if stratified.evaluation.labels.classes else 0
    # Each half is both learnt from and scored, which can double the variance.
    return float(ndtr((chance - alone.value) / max(np.sqrt(2) * alone.standard_error, 1e-12)))


def _means(sample: Sample, coded: Array, is_seen: Array) -> Array:
    """Each stratum's mean label on the seen rows, shrunk by one row towards the mean of all."""
    values = np.eye(len(sample.classes))[sample.y] if sample.task == "multiclass" else sample.y
    mass = is_seen * sample.mass * (sample.observations.sum() / sample.mass.sum())
    totals = np.zeros((coded.max() + 1, *values.shape[1:]))
    np.add.at(totals, coded, (values.T * mass).T)
    overall = totals.sum(axis=0) / (mass.sum() or 1)
    means: Array = ((totals + overall).T / (np.bincount(coded, mass) + 1)).T
    return means


def score_relinked(stratified: Stratified, *, reverse: bool) -> Estimate:
    """The pooled score on rows reweighted so that strata say nothing of the label, or mislead.

    Weighting by P(label) / P(label | stratum) breaks the link, and by its square inverts every
    odds ratio. Strata that lack a class cannot be reweighted, and are left out.
    """
    sample = scored(stratified.evaluation.out_of_fold)
    coded, classes = stratified.strata.codes[sample.identities], label_classes(sample)
    table = np.zeros((coded.max() + 1, classes.max() + 1))
    np.add.at(table, (coded, classes), sample.mass)
    table[~table[:, table.any(axis=0)].all(axis=1)] = 0
    sizes, is_held = table.sum(axis=1, keepdims=True), table > 0
    weights = np.divide(table.sum(axis=0), table, out=np.zeros_like(table), where=is_held)
    weights **= 1 + reverse
    totals = (weights * table).sum(axis=1, keepdims=True)
    np.divide(weights * sizes, totals, out=weights, where=is_held)
    importance = weights[coded, classes] * (1 if sample.weights is None else sample.weights)
    return measure(replace(sample, weights=importance), stratified.metric)


def score_left_out(stratified: Stratified) -> Estimate:
    """The mean score on strata that a refit has not seen: one at a time, or in five groups."""
    evaluation, strata = stratified.evaluation, stratified.strata
    if not evaluation.can_refit:
        raise CannotScore("it needs train rows and a model that can be refitted")
    if strata.is_banded:
        raise CannotScore("bands of a quantity are not sites")
    splits = evaluation.splits
    if evaluation.roles.time:
        # Joining splits that run forward in time would train on the test rows' future.
        splits = (max(splits, key=lambda split: split.train.size),)
    train = distinct(*(split.train for split in splits))
    test = distinct(*(split.test for split in splits))
    if not np.isin(strata.codes[test], strata.codes[train]).any():
        raise CannotScore("no train row is known to share a stratum with a test row")
    rng = evaluation.rng("leave strata out")
    folds = deal_groups(strata.codes[test], np.zeros_like(test), _MOST_REFITS, rng)
    unseen = []
    for fold in np.unique(folds):
        rows = test[folds == fold]
        kept = train[~np.isin(strata.codes[train], strata.codes[rows])]
        if (clusters := evaluation.clusters) is not None:
            kept = kept[~np.isin(clusters[kept], clusters[rows])]
        unseen.append(Split(kept, rows, int(fold)))
    refitted = replace(evaluation, splits=tuple(unseen), refits=True)
    # A model has no use for the name of a site that it has not seen, and may refuse it.
    if named := tuple(column for column in strata.columns if column in evaluation.features):
        refitted = refitted.apply(DropColumns(named))
    return measure(scored(refitted.sample), stratified.metric)
