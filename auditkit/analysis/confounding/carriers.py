"""Carriers: inputs that give a confounder away, whether or not it is an input itself."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from auditkit.analysis.confounding.strata import Strata, label_classes
from auditkit.analysis.halves import halved
from auditkit.data.levels import levels, rarest_pooled
from auditkit.data.sample import Array, Sample
from auditkit.evaluation.evaluation import Evaluation
from auditkit.evaluation.sampling import drawn_from
from auditkit.stats.multiplicity import holm

_LEAST_AUC = 0.6
_ALPHA = 0.01
_BINS = 8
_MOST_LEVELS = 64
_MOST_STRATA = 20
_MOST_ROWS = 20_000


@dataclass(frozen=True)
class Carrier:
    """A column, the stratum that it tells best from the others, and the AUC with which it does."""

    column: str
    stratum: str
    auc: float


def plain_features(evaluation: Evaluation) -> list[str]:
    """The features that are neither images nor text."""
    media = (evaluation.roles.image, *evaluation.roles.text)
    return [column for column in evaluation.features if column not in media]


def bounded_sample(evaluation: Evaluation, strata: Strata) -> Sample:
    """The test rows, or 20,000 of them: more, if a class or one of the largest strata is small."""
    sample, rng = evaluation.out_of_fold, evaluation.rng("confounding")
    sites = strata.codes[sample.identities]
    sites = np.where(np.isin(sites, strata.largest(sample, _MOST_STRATA)), sites + 1, 0)
    kinds = (sites, evaluation.kinds[sample.identities])
    what = "test rows, to see which inputs carry a stratum"
    return drawn_from(sample, _MOST_ROWS, rng, what, *kinds)[1]


def find_carriers(evaluation: Evaluation, strata: Strata) -> list[Carrier]:
    """The features that tell a stratum from the others, strongest first.

    A feature must do so both over all rows and among rows of one label. An honest effect of the
    label differs between sites that differ in prevalence, but not within a class. An honest
    cause of the label differs between them within a class, but not overall.
    """
    sample, is_first = halved(bounded_sample(evaluation, strata), evaluation.rng("carriers"))
    wanted = strata.largest(sample, _MOST_STRATA)
    columns = [name for name in plain_features(evaluation) if name not in strata.columns]
    if not wanted or not columns:
        return []
    place = np.full(len(strata.names), len(wanted))
    place[wanted] = np.arange(len(wanted))
    sites, classes = place[strata.codes[sample.identities]], label_classes(sample)
    half, counts = is_first.astype(np.int64), sample.observations
    # At worst, all the rows of an entity say as much as one.
    sizes = np.ones(1) if sample.entities is None else np.bincount(sample.entities, counts)
    redundancy = sizes @ sizes / sizes.sum()
    aucs, z_values = np.empty((2, len(columns), len(wanted)))
    for at, name in enumerate(columns):
        coded = levels(evaluation.table[name].take(sample.identities), bins=_BINS)[0]
        bins = rarest_pooled(coded, _MOST_LEVELS)
        tables = np.zeros((2, classes.max() + 1, bins.max() + 1, len(wanted) + 1))
        np.add.at(tables, (half, classes, bins, sites), counts)
        found = [_held_out_auc(view) for view in (tables, tables.sum(axis=1, keepdims=True))]
        aucs[at], z_values[at] = np.min(found, axis=0)[:, :-1]
    p_values = holm(ndtr(-z_values.ravel() / np.sqrt(redundancy))).reshape(aucs.shape)
    aucs[p_values > _ALPHA] = 0.5
    carriers = [
        Carrier(name, strata.names[wanted[each.argmax()]], float(each.max()))
        for name, each in zip(columns, aucs, strict=True)
        if each.max() >= _LEAST_AUC
    ]
    return sorted(carriers, key=lambda carrier: -carrier.auc)


def _held_out_auc(tables: Array) -> tuple[Array, Array]:
    """Each stratum's AUC against the others, and its z, from counts by (half, class, bin, stratum).

    Bins are ranked on the other half, and rows are compared only within a half and a class.
    """
    others = tables.sum(axis=3, keepdims=True) - tables
    in_bin = (tables + others).sum(axis=1)
    usual = tables.sum(axis=(1, 2))[:, None] / np.maximum(in_bin.sum(axis=1), 1)[:, None]
    inside, outside = tables.sum(axis=2), others.sum(axis=2)
    # Observed against expected given the class, so that the ranking owes nothing to the label.
    expected = ((tables + others) * (inside / np.maximum(inside + outside, 1))[:, :, None]).sum(1)
    lift = (tables.sum(axis=1) + usual) / np.maximum(expected + usual, 1e-12)
    order = np.argsort(lift[::-1], axis=1, kind="stable")[:, None]
    own, rest = (np.take_along_axis(counts, order, axis=2) for counts in (tables, others))
    excess = (own * (np.cumsum(rest, axis=2) - rest / 2)).sum(axis=2) - inside * outside / 2
    size = np.maximum(inside + outside, 1)
    weight = np.maximum((inside * outside / size).sum(axis=(0, 1)), 1e-12)
    effect = (excess / size).sum(axis=(0, 1)) / weight
    # Mann and Whitney's variance with ties. Each half both ranks and is scored, which doubles it.
    untied = 1 - (((own + rest) / size[:, :, None]) ** 3).sum(axis=2)
    variance = 2 * (inside * outside / size * untied / 12).sum(axis=(0, 1)) / weight**2
    return 0.5 + effect, effect / np.sqrt(np.maximum(variance, 1e-12))
