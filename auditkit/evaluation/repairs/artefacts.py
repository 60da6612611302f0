"""Take an artefact out of images."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import pandas as pd

from auditkit.data.images.picture import Change
from auditkit.evaluation.evaluation import Evaluation


@dataclass(frozen=True, eq=False)
class Retouch:
    """The Edit that makes a change to the image of each of these table rows."""

    column: str
    changes: Mapping[int, Change]

    def __call__(self, inputs: pd.DataFrame, background: pd.DataFrame) -> pd.DataFrame:
        pictures = [
            picture.changed(self.changes[row]) if row in self.changes else picture
            for row, picture in zip(inputs.index, inputs[self.column], strict=True)
        ]
        return inputs.assign(**{self.column: pd.Series(pictures, inputs.index, object)})


@dataclass(frozen=True, eq=False)
class RemoveArtefact:
    """Refit on inpainted images or, where that cannot be done, inpaint only the test images.

    `inpainting` must treat clean images too, or its traces would stand in for the artefact.
    """

    inpainting: Retouch
    is_marked_in_train: bool

    @property
    def label(self) -> str:
        return "with the artefact inpainted"

    @property
    def advice(self) -> str:
        return "Retrain on images without the artefact, or with it equally often in every class."

    def edit(self, evaluation: Evaluation) -> Evaluation:
        if evaluation.can_refit and self.is_marked_in_train:
            return replace(evaluation, refits=True, edits=(*evaluation.edits, self.inpainting))
        return evaluation.masked(self.inpainting)
