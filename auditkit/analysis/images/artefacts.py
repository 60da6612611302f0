"""What an artefact does to a model's outputs and score."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from auditkit.analysis.images.gallery import example
from auditkit.analysis.images.outputs import outputs_of
from auditkit.data.images.changes import Inpaint, Paste
from auditkit.data.images.mask import Mask
from auditkit.data.images.picture import Change, Picture
from auditkit.data.sample import Array
from auditkit.evaluation.evaluation import Evaluation
from auditkit.evaluation.repairs.artefacts import RemoveArtefact, Retouch
from auditkit.stats.means import mean_estimate
from auditkit.stats.results import Difference

FEWEST_IMAGES = 10
_EXAMPLES = 2


@dataclass(frozen=True, eq=False)
class Artefact:
    """An artefact, by its mask in each table row that has it."""

    evaluation: Evaluation
    masks: dict[int, Mask]

    @cached_property
    def is_marked(self) -> Array:
        """For each test row, in table order, whether it has the artefact."""
        return np.isin(self.evaluation.test_rows, list(self.masks))

    @property
    def has_clean_images(self) -> bool:
        return bool((~self.is_marked).sum() >= FEWEST_IMAGES)

    @cached_property
    def removal(self) -> RemoveArtefact:
        """Every image is inpainted: a clean one under the mask of a marked one."""
        changes = {row: Inpaint(self.masks[donor]) for row, donor in enumerate(self._donors)}
        in_train = any(np.isin(s.train, list(self.masks)).any() for s in self.evaluation.splits)
        return RemoveArtefact(Retouch(self._column, changes), in_train)

    @cached_property
    def inpainted(self) -> Evaluation:
        return self.evaluation.masked(self.removal.inpainting)

    @cached_property
    def control(self) -> Evaluation:
        """Every image is inpainted just as much, but beside the artefact, which stays."""
        beside = {row: Inpaint(mask, opposite=True) for row, mask in self.masks.items()}
        return self._changed({**self.removal.inpainting.changes, **beside})

    def shifts(self) -> list[Difference]:
        """For each output, its mean change on removing the artefact, net of the edit's own."""
        changes, marked = self._changes(self.inpainted), self.is_marked
        if not self.has_clean_images:
            return [self._mean(net, marked) for net in (changes - self._changes(self.control)).T]
        # Each row's influence on a difference of two means, so that entities are respected.
        mass = self.evaluation.out_of_fold.mass
        share = np.average(marked, weights=mass)
        ours, theirs = (np.average(changes[rows], 0, mass[rows]) for rows in (marked, ~marked))
        influence = np.where(
            marked[:, None], (changes - ours) / share, (theirs - changes) / (1 - share)
        )
        return [self._mean(net, marked | ~marked) for net in (ours - theirs + influence).T]

    @property
    def gross_shift(self) -> float:
        """The largest mean change of an output on inpainting, the edit's own effect included."""
        mass = self.evaluation.out_of_fold.mass
        return float(np.abs(np.average(self._changes(self.inpainted), 0, mass)).max())

    def pasting(self, output: int) -> Difference:
        """The mean change of an output when the artefact is pasted into clean images."""
        pasted = self._changed({row: self._paste(row) for row in self._rows(marked=False)})
        return self._mean(self._changes(pasted)[:, output], ~self.is_marked)

    def examples(self) -> list[dict[str, object]]:
        inpaint = self.removal.inpainting.changes
        shown = [(row, "inpainted", inpaint[row]) for row in self._rows(marked=True)[:_EXAMPLES]]
        for row in self._rows(marked=False)[:1]:
            shown.append((row, "with the artefact pasted in", self._paste(row)))
        return [
            example(
                f"Row {row:,} as it is, and {how}",
                self._picture(row).rgb(),
                self._picture(row).changed(change).rgb(),
            )
            for row, how, change in shown
        ]

    @property
    def _column(self) -> str:
        return str(self.evaluation.roles.image)

    @cached_property
    def _donors(self) -> list[int]:
        """For each table row, itself if it is marked, or else a marked row at random."""
        size = len(self.evaluation.table)
        drawn = self.evaluation.rng("artefact").choice(list(self.masks), size).tolist()
        return [row if row in self.masks else donor for row, donor in enumerate(drawn)]

    def _rows(self, *, marked: bool) -> list[int]:
        return list(map(int, self.evaluation.test_rows[self.is_marked == marked]))

    def _picture(self, row: int) -> Picture:
        picture: Picture = self.evaluation.table[self._column].iloc[row]
        return picture

    def _paste(self, row: int) -> Paste:
        return Paste(self._picture(self._donors[row]), self.masks[self._donors[row]])

    def _changed(self, changes: dict[int, Change]) -> Evaluation:
        return self.evaluation.masked(Retouch(self._column, changes))

    def _changes(self, changed: Evaluation) -> Array:
        changes: Array = outputs_of(changed.out_of_fold) - outputs_of(self.evaluation.out_of_fold)
        return changes

    def _mean(self, values: Array, rows: Array) -> Difference:
        sample = self.evaluation.out_of_fold.take(rows)
        return mean_estimate(
            values[rows], weights=sample.weights, counts=sample.counts, entities=sample.entities
        )
