"""Find the unit vectors that point most nearly the same way, without trying every pair."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from auditkit.analysis.directions import unit
from auditkit.data.sample import Array
from auditkit.data.sorting import positions_by_code

_EXACT_UP_TO = 4000
_PROBES = 4
_ROUNDS = 3
_CELLS_AT_ONCE = 2_000_000


@dataclass(frozen=True, eq=False)
class Index:
    """Points in clusters. A query is compared only with those of its few nearest clusters."""

    points: Array
    centres: Array
    members: list[Array]

    @classmethod
    def of(cls, points: Array, rng: np.random.Generator) -> Self:
        count = 1 if len(points) <= _EXACT_UP_TO else int(2 * np.sqrt(len(points)))
        centres = points[rng.choice(len(points), count, replace=False)]
        for _ in range(_ROUNDS):
            clusters = positions_by_code(_likest(points, centres, 1)[0][:, 0])
            centres = unit(np.stack([points[members].sum(axis=0) for members in clusters]))
        homes = _likest(points, centres, 1)[0][:, 0]
        return cls(points, centres, positions_by_code(homes, len(centres)))

    def likest(self, queries: Array, k: int) -> tuple[Array, Array]:
        """The positions of each query's `k` likest points, and their cosines, likest first.

        Where there are fewer, the cosines of the rest are minus infinity.
        """
        probed = _likest(queries, self.centres, _PROBES)[0]
        found = np.zeros((probed.size, k), dtype=np.int64)
        cosines = np.full((probed.size, k), -np.inf, dtype=np.float32)
        asking = positions_by_code(probed.ravel(), len(self.centres))
        for members, probes in zip(self.members, asking, strict=True):
            if members.size and probes.size:
                at, alike = _likest(queries[probes // probed.shape[1]], self.points[members], k)
                found[probes, : at.shape[1]], cosines[probes, : at.shape[1]] = members[at], alike
        found, cosines = found.reshape(len(queries), -1), cosines.reshape(len(queries), -1)
        order = np.argsort(-cosines, axis=1, kind="stable")[:, :k]
        return np.take_along_axis(found, order, 1), np.take_along_axis(cosines, order, 1)


def _likest(queries: Array, points: Array, k: int) -> tuple[Array, Array]:
    k, step = min(k, len(points)), max(_CELLS_AT_ONCE // len(points), 1)
    found, cosines = [], []
    for at in range(0, len(queries), step):
        products = queries[at : at + step] @ points.T
        found.append(np.argpartition(products, -k, axis=1)[:, -k:].copy())
        cosines.append(np.take_along_axis(products, found[-1], axis=1))
    return np.concatenate(found), np.concatenate(cosines)
