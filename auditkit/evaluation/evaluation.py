"""The Evaluation: rows, roles, splits, a metric and a source of predictions."""

import zlib
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from auditkit.data.columns import cluster_codes, codes, numbers
from auditkit.data.labels import Labels
from auditkit.data.models import Model, Output
from auditkit.data.models.outputs import joined
from auditkit.data.roles import Roles
from auditkit.data.sample import Array, Sample
from auditkit.evaluation.allowance import discounted, with_allowance
from auditkit.evaluation.cache import digest
from auditkit.evaluation.source import Source
from auditkit.evaluation.splits import NO_ROWS, Split, merge_groups
from auditkit.metrics.registry import Metric
from auditkit.stats.measuring import difference, measure
from auditkit.stats.results import Difference, Estimate

_SCORE_FLOOR = 0.02
_LOSS_FLOOR = 0.05


class CannotScore(Exception):
    """These predictions cannot follow a repair. The message says what they lack."""


class Edit(Hashable, Protocol):
    """A change to a model's inputs. Equal edits share cached predictions."""

    def __call__(self, inputs: pd.DataFrame, background: pd.DataFrame) -> pd.DataFrame:
        """Edit a copy of `inputs`, learning only from `background`. Both index table rows."""


class Repair(Protocol):
    """A change to an Evaluation's splits, inputs or scoring that removes one flaw."""

    @property
    def label(self) -> str:
        """What the repaired score is, as in "AUC 0.78 <label>"."""

    @property
    def advice(self) -> str:
        """How users make the same repair."""

    def edit(self, evaluation: "Evaluation") -> "Evaluation":
        """Make the change as well as the source allows, or raise CannotScore."""


@dataclass(frozen=True, eq=False)
class Evaluation:
    """One way of scoring a model. Immutable: `apply` returns a repaired copy.

    A hold-out is one split, cross-validation several, and bare predictions one split with no
    train rows, so that a check is written once for all three.

    Attributes
    ----------
    table, y
        All rows, the scored table's first, and their encoded labels.
    inputs
        The columns that the model is handed.
    reference
        The built-in model, which stands in where the user's cannot be refitted.
    refits
        Whether predictions come from fitting on each split, rather than as handed in.
    origins
        For each table row, the `table` that it came from and its `row` there.
    why_metric
        The reason for the metric, if the user named none.
    fresh
        Later or outside rows, which may lack the target.
    dropped
        Inputs that a repair has blanked.
    edits, masks
        Changes to the inputs: edits at fitting and predicting, masks at predicting only.
    together
        Codes of the groups of rows that a repair keeps on one side of every split.
    periods
        Codes of spells of time, whose rows vary together.
    strata
        Codes of the groups within which a repair scores.
    allowance
        The luck that a repair takes off the headline score.
    """

    table: pd.DataFrame
    y: Array
    labels: Labels
    roles: Roles
    inputs: tuple[str, ...]
    splits: tuple[Split, ...]
    metric: Metric
    source: Source
    reference: Source
    refits: bool
    origins: pd.DataFrame
    why_metric: str | None = None
    split_is_assumed: bool = False
    validation: Array = field(default_factory=NO_ROWS.copy)
    fresh: pd.DataFrame | None = None
    seed: int = 0
    n_jobs: int | None = None

    dropped: frozenset[str] = frozenset()
    edits: tuple[Edit, ...] = ()
    masks: tuple[Edit, ...] = ()
    together: Array | None = None
    periods: Array | None = None
    strata: Array | None = None
    allowance: Difference | None = None
    repairs: tuple[Repair, ...] = ()
    unrepaired: "Evaluation | None" = None

    def apply(self, *repairs: Repair) -> "Evaluation":
        """This evaluation with the repairs made, in order. Nothing is fitted until it is scored."""
        repaired = self
        for repair in repairs:
            made = (*repaired.repairs, repair)
            repaired = replace(repair.edit(repaired), repairs=made, unrepaired=self.original)
        return repaired

    def masked(self, *masks: Edit) -> Self:
        """The same fitted models, predicting from edited inputs."""
        if not self.can_predict:
            raise CannotScore("masking needs the model itself: pass model=")
        return replace(self, masks=(*self.masks, *masks), refits=self._needs_fit_to_predict)

    def on_reference_model(self) -> "Evaluation":
        """The same evaluation and repairs, with the reference model in the user's place."""
        if self.source.is_reference:
            return self
        if not (self.has_train and self.inputs):
            raise CannotScore("the reference model needs train rows: pass train=, split= or cv=")
        roles = self.roles
        if roles.threshold is not None and not 0 < roles.threshold < 1:
            roles = replace(roles, threshold=None)
        original = replace(self.original, source=self.reference, refits=True, roles=roles)
        return original.apply(*self.repairs)

    def score(self, metric: Metric | None = None) -> Estimate:
        """The score with its interval: under cross-validation, the mean over folds."""
        return self._headline if metric is None else measure(self.sample, metric, seed=self.seed)

    @property
    def floor(self) -> float:
        return floor_of(self.metric, self.score().value)

    def loss_from(self, changed: "Evaluation", metric: Metric | None = None) -> Difference:
        """How much worse `changed` scores, paired by row: positive whatever the metric's sense."""
        metric = metric or self.metric
        clusters = changed.clusters
        pair = [
            replace(sample, entities=None if clusters is None else clusters[sample.identities])
            for sample in (self.sample, changed.sample)
        ]
        better, worse = pair if metric.direction == "higher" else pair[::-1]
        loss = difference(worse, better, metric, seed=self.seed)
        if metric is not self.metric or not changed.allowance or self.allowance:
            return loss
        return with_allowance(loss, changed.allowance)

    @cached_property
    def sample(self) -> Sample:
        """Every split's test rows with their predictions. `Sample.rows` are table positions."""
        jobs = (delayed(self.output)(split, split.test) for split in self.splits)
        outputs = Parallel(n_jobs=self.n_jobs, prefer="threads")(jobs)
        rows = np.concatenate([split.test for split in self.splits])
        folds = np.concatenate([np.full(len(split.test), split.fold) for split in self.splits])
        sample = self.sample_of(rows, *outputs)
        return replace(
            sample,
            folds=folds if folds.min() < folds.max() else None,
            strata=None if self.strata is None else self.strata[rows],
        )

    @cached_property
    def out_of_fold(self) -> Sample:
        """Each test row once, in table order, with its first prediction: the input of slices."""
        first = np.unique(self.sample.identities, return_index=True)[1]
        return replace(self.sample.take(first), folds=None, strata=None)

    def sample_of(self, rows: Array, *outputs: Output) -> Sample:
        """The labels, weights and clusters of table rows, beside the output for them."""
        whole = joined(outputs)
        per_row = {name: values[rows] for name, values in self._per_row.items()}
        return Sample(
            self.labels.task,
            self.y[rows],
            whole.scores,
            self.decide(whole.scores, whole.predictions),
            self.labels.classes,
            rows=rows,
            **per_row,
        )

    def decide(self, scores: Array | None, predictions: Array | None) -> Array | None:
        """Predicted labels: by the threshold, else the model's own, else the likeliest class."""
        task, threshold = self.labels.task, self.roles.threshold
        if scores is None:
            return predictions
        if task == "binary" and threshold is not None:
            return (scores >= threshold).astype(np.int64)
        if predictions is None and task == "multiclass":
            return np.asarray(scores.argmax(axis=1))
        if predictions is None and task == "binary" and 0 <= scores.min() <= scores.max() <= 1:
            return (scores >= 0.5).astype(np.int64)
        return predictions

    def output(self, split: Split, rows: Array) -> Output:
        """What the split's model gives for these table rows, train rows included."""
        given = self.source.given
        if given is not None and not self.refits:
            parts: dict[str, Any] = {"scores": given.scores, "predictions": given.predictions}
            return replace(given, **{k: v[rows] for k, v in parts.items() if v is not None})
        key = (digest(split.train), self.refits, self.edits, self.masks, digest(rows))
        return self.source.outputs.get(key, lambda: self.predict(split, self.frame(rows)))

    def predict(self, split: Split, inputs: pd.DataFrame) -> Output:
        """What the split's model gives for any rows, after this evaluation's edits and masks."""
        edited = self.edited(split, inputs, (*self.edits, *self.masks))
        return self.fitted(split).predict(edited, self.labels)

    def fitted(self, split: Split) -> Model:
        """The split's model. This is the one place that refits."""
        model = self.source.model
        if model is None or not self.can_predict:
            raise CannotScore("only predictions were given: pass model=")
        if not self._needs_fit_to_predict:
            return model
        rows = split.train
        if not rows.size or (self.labels.classes and np.ptp(self.y[rows]) == 0):
            raise CannotScore("a split is left with no train rows, or with only one class")
        counts = self._per_row.get("counts")
        return self.source.fits.get(
            (digest(rows), self.edits),
            lambda: model.fit(
                self.edited(split, self.frame(rows), self.edits),
                self.labels.decode(self.y[rows]),
                counts=None if counts is None else counts[rows],
                seed=self.seed,
            ),
        )

    def frame(self, rows: Array) -> pd.DataFrame:
        """The unedited model inputs of these rows, indexed by table position."""
        return self._input_columns.take(rows)

    def edited(self, split: Split, inputs: pd.DataFrame, edits: tuple[Edit, ...]) -> pd.DataFrame:
        if edits:
            background = self.frame(split.train if split.train.size else split.test)
            # A masked or blanked column must not be learnt back from its unedited values.
            for edit in edits[:-1]:
                inputs, background = edit(inputs, background), edit(background, background)
            inputs = edits[-1](inputs, background)
        return inputs

    def rng(self, name: str) -> np.random.Generator:
        """A stream of its own for each named use, so that no use changes another's draws."""
        return np.random.default_rng([self.seed, zlib.crc32(name.encode())])

    @property
    def original(self) -> "Evaluation":
        """The evaluation before any repair."""
        return self.unrepaired or self

    @property
    def features(self) -> tuple[str, ...]:
        """The inputs that no repair has dropped."""
        return tuple(column for column in self.inputs if column not in self.dropped)

    @property
    def has_train(self) -> bool:
        return any(split.train.size for split in self.splits)

    @property
    def can_refit(self) -> bool:
        return self.source.model is not None and self.source.model.can_refit and self.has_train

    @property
    def can_predict(self) -> bool:
        return self.can_refit or (self.source.model is not None and self.source.model.is_fitted)

    @cached_property
    def test_rows(self) -> Array:
        return np.unique(np.concatenate([split.test for split in self.splits]))

    @cached_property
    def used_rows(self) -> Array:
        """The rows on either side of any split."""
        return np.union1d(self.test_rows, np.concatenate([split.train for split in self.splits]))

    @cached_property
    def entities(self) -> Array | None:
        """A code per table row for the declared entity."""
        return cluster_codes(self.table[self.roles.entity]) if self.roles.entity else None

    @cached_property
    def clusters(self) -> Array | None:
        """Codes of rows that are not independent: one entity, or kept together by a repair."""
        if self.entities is None:
            return self.periods if self.together is None else self.together
        return merge_groups(self.entities, self.together)

    @cached_property
    def _headline(self) -> Estimate:
        score = measure(self.sample, self.metric, seed=self.seed)
        return discounted(score, self.allowance, self.metric) if self.allowance else score

    @property
    def _needs_fit_to_predict(self) -> bool:
        return self.refits or self.source.given is not None

    @cached_property
    def _input_columns(self) -> pd.DataFrame:
        return self.table[list(self.inputs)]

    @cached_property
    def _per_row(self) -> dict[str, Array]:
        roles, table = self.roles, self.table
        arrays = {
            "weights": numbers(table[roles.sample_weight]) if roles.sample_weight else None,
            "counts": numbers(table[roles.counts]) if roles.counts else None,
            "queries": codes(table[roles.query]) if roles.query else None,
            "entities": self.clusters,
        }
        return {name: values for name, values in arrays.items() if values is not None}


def floor_of(metric: Metric, score: float) -> float:
    """The smallest change of a score that matters."""
    return _LOSS_FLOOR * abs(score) if metric.is_loss else _SCORE_FLOOR
