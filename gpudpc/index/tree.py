"""The index for few dimensions: a k-d tree."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from gpudpc.backend import Array, Profile, Search, Tree
from gpudpc.backend.runs import batches_of, by_batch, inverse, offsets_of, owners_of
from gpudpc.index.base import Effort, Filter, Neighbors
from gpudpc.index.coordinates import CoordinateIndex, squared_bound

_PAIR_BYTES = 96  # a listed pair, and what a caller makes of it


class TreeIndex(CoordinateIndex):
    """Float64 points in tree order."""

    @cached_property
    def tree(self) -> Tree:
        return self.backend.tree(self.points)

    @cached_property
    def _ones(self) -> Array:
        return self.backend.xp.ones(self.size)

    def within(self, queries: Array, radius: float) -> Iterator[tuple[Array, Array, Array]]:
        backend, xp = self.backend, self.backend.xp
        own = backend.asarray(queries, np.int32)
        counts = self.radius_sum(radius, self._ones, queries=own).astype(np.int32)
        # A batch is one thread's share, which also keeps it in cache.
        for part in batches_of(backend, counts, backend.batch_size(_PAIR_BYTES)):
            offsets = offsets_of(backend, counts[part])
            squared, positions = self.tree.within(own[part], squared_bound(radius), offsets)
            yield owners_of(backend, offsets) + part.start, positions, xp.sqrt(squared, out=squared)

    def query(self, rows: Array, k: int) -> Neighbors:
        backend = self.backend
        rows = backend.asarray(rows)
        order = backend.tree_order(rows)  # queries that follow each other then share their boxes
        found, back = self._nearest(rows, order, False, k), inverse(backend, order)
        return Neighbors(*(backend.take_rows(part, back) for part in found))

    def _knn(self, own: Array, k: int, effort: Effort) -> Neighbors:
        return self._nearest(self.points, own, True, k)

    def _nearest(self, rows: Array, picks: Array, are_points: bool, k: int) -> Neighbors:
        """Search for `rows[picks]` a part at a time, each finished while it is in cache."""
        backend, xp, tree, m = self.backend, self.backend.xp, self.tree, len(picks)
        found, allowed = Neighbors(xp.empty((m, k)), xp.empty((m, k), np.int32)), self._unfiltered()

        def answer(part: slice) -> None:
            queries, squared = backend.take_rows(rows, picks[part]), found.distances[part]
            own = picks[part] if are_points else xp.full(len(queries), -1, np.int32)
            squared.fill(math.inf)
            found.positions[part] = -1
            tree.search(Search(queries, own, *allowed, squared, found.positions[part]))
            xp.sqrt(squared, out=squared)

        by_batch(backend, (m, k * rows.shape[1] // 2 + 1), answer)
        return found

    def _search(self, own: Array, k: int, radius: float, allowed: Filter) -> Neighbors:
        search = self._new_search(self.take(own), own, k, radius, allowed)
        if len(own):
            self.tree.search(search)
        return self._finish(search, radius)

    def _radius_sum(
        self, own: Array, weights: Array, reach: float, profile: Profile, radius: float
    ) -> Array:
        return self.tree.radius_sum(own, weights, squared_bound(reach), profile, radius)
