"""The occlusion map: where in its images a model looks, on average."""

from dataclasses import dataclass

import numpy as np

from auditkit.analysis.images.gallery import example
from auditkit.analysis.images.outputs import outputs_of
from auditkit.data.images.changes import Cover
from auditkit.data.images.mask import rectangle
from auditkit.data.images.picture import SIDE
from auditkit.data.sample import Array
from auditkit.evaluation.evaluation import Evaluation
from auditkit.evaluation.repairs.artefacts import Retouch
from auditkit.evaluation.thumbnails import thumbnails_of

GRID = 5
_MOST_IMAGES = 32
_DOWN = ("top", "top", "", "bottom", "bottom")
_ACROSS = ("left", "left", "", "right", "right")
_RED = np.array([220, 30, 30])


@dataclass(frozen=True, eq=False)
class Occlusion:
    """For each square of a grid, the mean size of the change in output when it is covered."""

    changes: Array
    images: int
    mean_image: Array

    @property
    def peak(self) -> str:
        """Where the change is largest, as in "top left"."""
        row, column = divmod(int(self.changes.argmax()), GRID)
        return f"{_DOWN[row]} {_ACROSS[column]}".strip() or "centre"

    def example(self) -> dict[str, object]:
        heat = self.changes / (self.changes.max() or 1)
        opacity = 0.8 * np.kron(heat, np.ones((SIDE // GRID,) * 2))[..., None]
        shaded = (1 - opacity) * self.mean_image.mean(axis=2, keepdims=True) + opacity * _RED
        caption = "The mean image, and in red where covering it changes the output most"
        return example(caption, self.mean_image.astype(np.uint8), shaded.astype(np.uint8))


def occlusion(evaluation: Evaluation) -> Occlusion:
    """The map over a few test images of the first split."""
    column, split = str(evaluation.roles.image), evaluation.splits[0]
    rows = np.sort(evaluation.rng("occlusion").permutation(split.test)[:_MOST_IMAGES])

    def outputs(*masks: Retouch) -> Array:
        output = evaluation.masked(*masks).output(split, rows)
        return outputs_of(evaluation.sample_of(rows, output))

    def covering(top: int, left: int) -> Retouch:
        square = rectangle([edge / GRID for edge in (left, top, left + 1, top + 1)])
        return Retouch(column, dict.fromkeys(rows.tolist(), Cover(square)))

    plain = outputs()
    changes = [np.abs(outputs(covering(*at)) - plain).mean() for at in np.ndindex(GRID, GRID)]
    mean_image = thumbnails_of(evaluation.frame(rows)[column]).mean(axis=0)
    return Occlusion(np.reshape(changes, (GRID, GRID)), len(rows), mean_image)
