"""The index for few dimensions: a k-d tree."""

import math
from collections.abc import Iterator
from functools import cached_property

import numpy as np

from gpudpc.backend import Array, Profile, Tree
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
        offsets = xp.zeros(len(own) + 1, np.int64)
        offsets[1:] = xp.cumsum(self.radius_sum(radius, self._ones, queries=own))
        ends, most, start = backend.to_host(offsets), backend.batch_size(_PAIR_BYTES), 0
        while start < len(own):
            stop = max(start + 1, int(np.searchsorted(ends, ends[start] + most, "right")) - 1)
            part = offsets[start : stop + 1] - offsets[start]
            squared, positions = self.tree.within(own[start:stop], squared_bound(radius), part)
            steps = xp.zeros(len(positions) + 1, np.int32)  # rises where a query's pairs end
            xp.add.at(steps, part[1:], 1)
            places = xp.cumsum(steps[:-1], dtype=np.int32) + start
            yield places, positions, xp.sqrt(squared, out=squared)
            start = stop

    def query(self, rows: Array, k: int) -> Neighbors:
        backend, xp = self.backend, self.backend.xp
        rows = backend.asarray(rows)
        order = backend.tree_order(rows)  # queries that follow each other then share their boxes
        search = self._new_search(
            backend.take_rows(rows, order), None, k, math.inf, self._unfiltered()
        )
        self.tree.search(search)
        back = xp.empty_like(order)
        back[order] = xp.arange(len(order), dtype=np.int32)
        return Neighbors(*(backend.take_rows(part, back) for part in self._finish(search)))

    def _search(self, own: Array, k: int, radius: float, allowed: Filter) -> Neighbors:
        search = self._new_search(self.take(own), own, k, radius, allowed)
        if len(own):
            self.tree.search(search)
        return self._finish(search, radius)

    def _radius_sum(
        self, own: Array, weights: Array, reach: float, profile: Profile, radius: float
    ) -> Array:
        return self.tree.radius_sum(own, weights, squared_bound(reach), profile, radius)
