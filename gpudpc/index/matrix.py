"""The index over a precomputed matrix of distances."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from gpudpc.backend import Array, Backend
from gpudpc.index.base import Filter, Neighbors
from gpudpc.index.sweeps import SweepingIndex

_ENTRY_BYTES = 48


class MatrixIndex(SweepingIndex):
    """A symmetric matrix between distinct points. Positions are ids."""

    def __init__(self, backend: Backend, matrix: Array) -> None:
        super().__init__(backend, backend.xp.arange(len(matrix), dtype=np.int32), None)
        self.matrix = matrix

    def layout(self) -> dict[str, Any]:
        return {"matrix": self.matrix}

    def distances(self, rows: Array, columns: Array) -> Array:
        return self.matrix[rows[:, None], columns].astype(np.float64, copy=False)

    def pair_distances(self, first: Array, second: Array) -> Array:
        return self.matrix[first, second].astype(np.float64, copy=False)

    def query(self, rows: Array, k: int) -> Neighbors:
        """Take the least of `rows`, the (m, size) distances from new rows to the points."""
        return self._least(len(rows), k, self.ids, lambda part: self.backend.asarray(rows[part]))

    def _search(self, own: Array, k: int, radius: float, allowed: Filter) -> Neighbors:
        xp = self.backend.xp
        ties, keys, low, high = allowed
        columns = xp.argsort(ties).astype(np.int32)

        def tile(part: slice) -> Array:
            distances = self.distances(own[part], columns)
            barred = (distances >= radius) | (own[part, None] == columns)
            if len(keys):
                key = keys[columns]
                barred |= (key < 0) | ((low[part, None] <= key) & (key <= high[part, None]))
            return xp.where(barred, math.inf, distances)

        return self._least(len(own), k, columns, tile)

    def _least(self, m: int, k: int, columns: Array, tile: Callable[[slice], Array]) -> Neighbors:
        """Find the k least finite entries in each row of a tile; ties go to the earlier column."""
        xp = self.backend.xp
        found = Neighbors(xp.empty((m, k)), xp.empty((m, k), np.int32))
        step = self.backend.batch_size(_ENTRY_BYTES * self.size)

        def fill(start: int) -> None:
            part = slice(start, start + step)
            distances = tile(part)
            last = xp.partition(distances, k - 1, axis=1)[:, k - 1, None]
            chosen, tied = distances < last, distances == last
            chosen |= tied & (xp.cumsum(tied, axis=1) <= k - chosen.sum(axis=1)[:, None])
            picks = xp.nonzero(chosen)[1].reshape(-1, k)
            order = xp.argsort(xp.take_along_axis(distances, picks, 1), axis=1, kind="stable")
            picks = xp.take_along_axis(picks, order, 1)
            found.distances[part] = least = xp.take_along_axis(distances, picks, 1)
            found.positions[part] = xp.where(least < math.inf, columns[picks], -1)

        self.backend.map(fill, range(0, m, step))
        return found
