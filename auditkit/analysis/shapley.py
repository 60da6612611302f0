"""Shapley values of any function of a table, by walks from a background row to each row."""

from collections.abc import Callable, Sequence

import numpy as np
import pandas as pd

from auditkit.data.labels import Labels
from auditkit.data.models import Output
from auditkit.data.sample import Array

# From a table to a line of numbers for each row.
Explained = Callable[[pd.DataFrame], Array]

CELLS_AT_ONCE = 1_000_000
_WALKS_THAT_SHOW_ADDITIVITY = 4


def explained_numbers(output: Output, labels: Labels) -> tuple[Array, str]:
    """A model's output as a column for each class, or as one column, and the name of its scale."""
    if output.scores is not None:
        scale = "probability" if output.are_probabilities else "score"
        return output.scores.reshape(len(output.scores), -1), scale
    assert output.predictions is not None
    if not labels.classes:
        return output.predictions[:, None], "prediction"
    chosen = np.eye(len(labels.classes))[output.predictions]
    return chosen[:, 1:] if labels.task == "binary" else chosen, "predicted label"


def spread_rows(outputs: Array, size: int) -> Array:
    """The positions of rows at evenly spaced ranks of the output: a small, fair background."""
    size = min(size, len(outputs))
    ranks = ((np.arange(size) + 0.5) * len(outputs) / size).astype(np.int64)
    return np.argsort(outputs[:, -1], kind="stable")[ranks]


def shapley_values(
    function: Explained,
    frame: pd.DataFrame,
    players: Sequence[Sequence[str]],
    n_background: int,
    rng: np.random.Generator,
) -> tuple[Array, bool]:
    """Values by (row, player, output), and whether the function proved additive in the players.

    Every column belongs to one player. A walk turns a background row into the explained one, a
    player at a time, and credits each with the change; its reverse cancels the luck of the order
    for interactions of two. Against the frame's own rows, true values average zero. Centring them
    so removes the luck of the background for main effects, and each row's sum is then exactly its
    output minus the mean output.
    """
    frame = frame.reset_index(drop=True)
    outputs = function(frame)
    tolerance = 1e-9 * np.ptp(outputs)
    walks: list[Array] = []
    total, count = np.zeros((len(frame), len(players), outputs.shape[1])), 0
    for start in rng.permutation(spread_rows(outputs, n_background)):
        turns = np.argsort(rng.random((len(frame), len(players))), axis=1)
        for credit in _there_and_back(function, frame, players, outputs, start, turns):
            walks = [*walks[1 - _WALKS_THAT_SHOW_ADDITIVITY :], credit - credit.mean(axis=0)]
            total, count = total + walks[-1], count + 1
        if count == _WALKS_THAT_SHOW_ADDITIVITY and np.ptp(walks, axis=0).max() <= tolerance:
            return total / count, True
    return total / count, False


def _there_and_back(
    function: Explained,
    frame: pd.DataFrame,
    players: Sequence[Sequence[str]],
    outputs: Array,
    start: int,
    turns: Array,
) -> Array:
    """The credit of each player for each row, when it moves at its turn and in the reverse."""
    size, width = turns.shape
    both = np.concatenate([turns, width - 1 - turns])
    path = np.empty((2 * size, width + 1, outputs.shape[1]))
    path[:, 0], path[:, -1] = outputs[start], np.tile(outputs, (2, 1))
    parts = [frame[list(player)] for player in players]
    batch = max(CELLS_AT_ONCE // frame.shape[1], 1)
    for first in range(0, n_steps := 2 * size * (width - 1), batch):
        walk, step = np.divmod(np.arange(first, min(first + batch, n_steps)), width - 1)
        donors = np.where(step >= both[walk].T, walk % size, start)
        moved = [
            part.take(rows).reset_index(drop=True) for part, rows in zip(parts, donors, strict=True)
        ]
        path[walk, step + 1] = function(pd.concat(moved, axis=1)[frame.columns])
    credit = np.take_along_axis(np.diff(path, axis=1), both[:, :, None], axis=1)
    return credit.reshape(2, size, width, -1)
