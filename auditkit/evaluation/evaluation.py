"""The Evaluation: rows, a metric and a source of predictions."""

import zlib
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd

from auditkit.data.models import Model, Output
from auditkit.data.partitions.cluster import all_waiting, on_worker
from auditkit.data.sample import Array, Sample
from auditkit.evaluation.allowance import discounted, with_allowance
from auditkit.evaluation.cache import digest
from auditkit.evaluation.rows import Rows
from auditkit.evaluation.source import Source
from auditkit.evaluation.splits import Split
from auditkit.metrics.registry import Metric
from auditkit.stats.measuring import difference, measure
from auditkit.stats.results import Difference, Estimate
from auditkit.stats.sizes import clusters_by_kind, rows_by_class
from auditkit.threads import side_by_side

FEWEST_PER_CLASS = 10
_SCORE_FLOOR = 0.02
_LOSS_FLOOR = 0.05


class CannotScore(Exception):
    """These predictions cannot follow a repair. The message says what they lack."""


class OutOfRefits(CannotScore):
    """The fits that a score needs are more than `max_refits` has left."""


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


@dataclass(frozen=True, eq=False, kw_only=True)
class Evaluation(Rows):
    """One way of scoring a model on Rows. Immutable: `apply` returns a repaired copy.

    Attributes
    ----------
    reference
        The built-in model, which stands in where the user's cannot be refitted.
    refits
        Whether predictions come from fitting on each split, rather than as handed in.
    why_metric
        The reason for the metric, if the user named none.
    client
        The Dask Client on whose workers models are fitted, if any.
    edits, masks
        Changes to the inputs: edits at fitting and predicting, masks at predicting only.
    allowance
        The luck that a repair takes off the headline score.
    is_frozen
        Whether repairs must make do with the models that are fitted already.
    """

    metric: Metric
    source: Source
    reference: Source
    refits: bool
    why_metric: str | None = None
    seed: int = 0
    n_jobs: int | None = None
    client: Any = None

    edits: tuple[Edit, ...] = ()
    masks: tuple[Edit, ...] = ()
    allowance: Difference | None = None
    is_frozen: bool = False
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
        original = replace(
            self.original, source=self.reference, refits=True, roles=roles, is_frozen=False
        )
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
        if self.refits:
            self._claim_fits(self.splits)  # All or none, so that threads cannot race for them.
        each = side_by_side if self.client is None else all_waiting
        outputs = each(lambda s: self.output(s, s.test), self.splits, self.n_jobs)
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
        sample, rows = self.sample, self.sample.identities
        if (rows[1:] <= rows[:-1]).any():
            sample = sample.take(np.unique(rows, return_index=True)[1])
        return replace(sample, folds=None, strata=None)

    @cached_property
    def shortage(self) -> str | None:
        """Why intervals on these test rows are not to be trusted for a pass, if they are not."""
        sample = self.out_of_fold
        for kind, count in clusters_by_kind(sample).items():
            if count < FEWEST_PER_CLASS:
                return f"With under {FEWEST_PER_CLASS} {kind}, that settles nothing."
        sizes = rows_by_class(sample)
        if min(sizes[sizes > 0], default=0) < FEWEST_PER_CLASS:
            of = " of a class" if sample.classes else ""
            return f"With under {FEWEST_PER_CLASS} test rows{of}, that settles nothing."
        return None

    def output(self, split: Split, rows: Array) -> Output:
        """What the split's model gives for these table rows, train rows included."""
        given = self.source.given
        if given is not None and not self.refits:
            parts: dict[str, Any] = {"scores": given.scores, "predictions": given.predictions}
            return replace(given, **{k: v[rows] for k, v in parts.items() if v is not None})
        key = (self._fit_key(split), self.refits, self.masks, digest(rows))
        return self.source.outputs.get(key, lambda: self.predict(split, self.frame(rows)))

    def predict(
        self, split: Split, inputs: pd.DataFrame, *, scores_suffice: bool = False
    ) -> Output:
        """What the split's model gives for any rows, after this evaluation's edits and masks."""
        edited = self.edited(split, inputs, (*self.edits, *self.masks))
        return self.fitted(split).predict(edited, self.labels, scores_suffice=scores_suffice)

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
        self._claim_fits([split])
        counts = self._per_row.get("counts")
        # Called directly, `fit` holds the only reference to its rows, and frees them once copied.
        fit = model.fit if self.client is None else partial(on_worker, self.client, model.fit)
        return self.source.fits.get(
            self._fit_key(split),
            lambda: fit(
                self.edited(split, self.frame(rows), self.edits),
                self.labels.decode(self.y[rows]),
                counts=None if counts is None else counts[rows],
                seed=self.seed,
            ),
        )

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
    def can_refit(self) -> bool:
        return self._can_fit and not self.is_frozen

    @property
    def can_predict(self) -> bool:
        return self._can_fit or (self.source.model is not None and self.source.model.is_fitted)

    @cached_property
    def _headline(self) -> Estimate:
        score = measure(self.sample, self.metric, seed=self.seed)
        return discounted(score, self.allowance, self.metric) if self.allowance else score

    def _fit_key(self, split: Split) -> Hashable:
        return digest(split.train), self.edits

    def _claim_fits(self, splits: Sequence[Split]) -> None:
        source = self.source
        if source.ration and not source.ration.grant(
            (source.fits, self._fit_key(s)) for s in splits
        ):
            raise OutOfRefits("it needs more refits than max_refits has left")

    @property
    def _can_fit(self) -> bool:
        return self.source.model is not None and self.source.model.can_refit and self.has_train

    @property
    def _needs_fit_to_predict(self) -> bool:
        return self.refits or self.source.given is not None


def floor_of(metric: Metric, score: float) -> float:
    """The smallest change of a score that matters."""
    return _LOSS_FLOOR * abs(score) if metric.is_loss else _SCORE_FLOOR
