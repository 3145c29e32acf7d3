"""The exact index for many dimensions: tiles of matrix products."""

import math
from collections.abc import Callable

import numpy as np

from gpudpc.backend import Array, Backend, Search
from gpudpc.index.base import Filter, Neighbors
from gpudpc.index.coordinates import CoordinateIndex
from gpudpc.index.sweeps import SweepingIndex

_FEWEST_QUERIES = 256  # to a task: fewer would not repay preparing each block
_LARGEST_BLOCK = 16384
_TASK_OPERATIONS = 1 << 34  # for each 32 MB that a task may use; keeps it short, for Ctrl-C


class TileIndex(CoordinateIndex, SweepingIndex):
    """Float32 or float64 points, in any order."""

    def query(self, rows: Array, k: int) -> Neighbors:
        def answer(part: slice) -> Neighbors:
            return self._scan_all(self.backend.asarray(rows[part]), None, k)

        return self._in_parts(len(rows), k, self._task_size(len(rows), k, self.size), answer)

    def _search(self, own: Array, k: int, radius: float, allowed: Filter) -> Neighbors:
        def answer(part: slice) -> Neighbors:
            return self._scan_all(self.take(own[part]), own[part], k, radius, allowed.at(part))

        return self._in_parts(len(own), k, self._task_size(len(own), k, self.size), answer)

    def _scan_all(
        self,
        queries: Array,
        own: Array | None,
        k: int,
        radius: float = math.inf,
        allowed: Filter | None = None,
    ) -> Neighbors:
        search = self._new_search(queries, own, k, radius, allowed or self._unfiltered())
        self._scan(search, self.backend.xp.arange(len(queries), dtype=np.int32), 0, self.size)
        return self._finish(search, radius)

    def _scan(self, search: Search, rows: Array, start: int, stop: int) -> None:
        """Offer the points `start:stop` to some queries, in tiles that fit the budget."""
        backend, d = self.backend, self.points.shape[1]
        width = min(backend.batch_size(32 * (d + _FEWEST_QUERIES)), _LARGEST_BLOCK, stop - start)
        height = backend.batch_size(8 * (width + d))
        for first in range(start, stop, width):
            block = backend.asarray(self.points[first : min(first + width, stop)])
            for row in range(0, len(rows), height):
                backend.scan(search, rows[row : row + height], block, first)

    def _task_size(self, n_queries: int, k: int, n_compared: int) -> int:
        """Pick how many queries one task takes, if each meets `n_compared` points."""
        backend, d = self.backend, self.points.shape[1]
        fitting = backend.batch_size(2 * (d * self.points.itemsize + 24 * k))
        short = backend.batch_size(max(1, (n_compared * d << 25) // _TASK_OPERATIONS))
        return min(fitting, max(_FEWEST_QUERIES, min(short, n_queries // backend.fewest_tasks + 1)))

    def _in_parts(
        self, n_queries: int, k: int, step: int, answer: Callable[[slice], Neighbors]
    ) -> Neighbors:
        xp = self.backend.xp
        found = Neighbors(xp.empty((n_queries, k)), xp.empty((n_queries, k), np.int32))

        def fill(start: int) -> None:
            part = slice(start, start + step)
            found.distances[part], found.positions[part] = answer(part)

        self.backend.map(fill, range(0, n_queries, step))
        return found


def flat_index(backend: Backend, rows: Array, store: Backend | None = None) -> TileIndex:
    """Index rows as they are, with their numbers as ids."""
    return TileIndex(backend, rows, backend.xp.arange(len(rows), dtype=np.int32), store)
