"""The index for few dimensions: a k-d tree."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from gpudpc.backend import Array, Profile, Tree
from gpudpc.backend.runs import batches_of, by_batch, inverse, offsets_of, owners_of
from gpudpc.index.base import Filter, Neighbors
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
        found = self._nearest(rows, order, k, math.inf, self._unfiltered())
        back = inverse(backend, order)
        return Neighbors(*(backend.take_rows(part, back) for part in found))

    def _search(self, own: Array, k: int, radius: float, allowed: Filter) -> Neighbors:
        return self._nearest(None, own, k, radius, allowed)

    def _nearest(
        self, rows: Array | None, picks: Array, k: int, radius: float, allowed: Filter
    ) -> Neighbors:
        """Search for some of the new rows, or else of the points, in parts that stay in cache."""
        backend, xp, tree, m = self.backend, self.backend.xp, self.tree, len(picks)
        found = Neighbors(xp.empty((m, k)), xp.empty((m, k), np.int32))
        key_ranges = tree.key_ranges(allowed.keys)

        def answer(part: slice) -> None:
            queries = backend.take_rows(self.points if rows is None else rows, picks[part])
            own, out = picks[part] if rows is None else None, found.at(part)
            search = self._new_search(queries, own, k, radius, allowed.at(part), out)
            tree.search(search, key_ranges)
            self._finish(search, radius)

        by_batch(backend, (m, (k + 3) * self.points.shape[1] // 2), answer)
        return found

    def _radius_sum(
        self, own: Array, weights: Array, reach: float, profile: Profile, radius: float
    ) -> Array:
        return self.tree.radius_sum(own, weights, squared_bound(reach), profile, radius)
