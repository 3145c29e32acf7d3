"""What the indexes over coordinates share."""

import math
from itertools import product
from typing import Any, Self

import numpy as np

from gpudpc.backend import Array, Backend, Search
from gpudpc.index.base import Filter, Index, Neighbors

_TAKEN_BYTES = 64  # for a value on each side of a tile: two float64 copies, in half of a budget


def squared_bound(radius: float) -> float:
    """Return the least float whose root is not below `radius`: d < radius iff d² is below it."""
    bound = radius * radius
    if math.isfinite(bound):
        while math.sqrt(bound) < radius:
            bound = math.nextafter(bound, math.inf)
        while bound > 0 and math.sqrt(math.nextafter(bound, 0)) >= radius:
            bound = math.nextafter(bound, 0)
    return bound


class CoordinateIndex(Index):
    """Points (n, d) in the order of their positions.

    They are arrays of `store`. That is the backend itself, unless the points are too large for the
    device and stay on the host, from where each block is uploaded when it is needed.
    """

    def __init__(
        self, backend: Backend, points: Array, ids: Array, store: Backend | None = None
    ) -> None:
        super().__init__(backend, ids, points.shape[1])
        self.points = points
        self.store = store or backend

    def layout(self) -> dict[str, Any]:
        return {"points": self.points, "ids": self.ids}

    def take(self, positions: Array) -> Array:
        """Return the coordinates of some points."""
        if self.store is not self.backend:
            positions = self.backend.to_host(positions)
        return self.backend.asarray(self.store.take_rows(self.points, positions))

    def distances(self, rows: Array, columns: Array) -> Array:
        return self.distances_to(self, rows, columns)

    def distances_to(self, other: Self, rows: Array, columns: Array) -> Array:
        """Do as `distances` with another index's columns, and take few coordinates at a time."""
        backend, xp = self.backend, self.backend.xp
        side = backend.batch_size(_TAKEN_BYTES * self.points.shape[1])
        if max(len(rows), len(columns)) <= side:
            tile = backend.distance_tile(self.take(rows), other.take(columns))
        else:
            tile = xp.empty((len(rows), len(columns)))
            for top, left in product(range(0, len(rows), side), range(0, len(columns), side)):
                down, across = slice(top, top + side), slice(left, left + side)
                sides = self.take(rows[down]), other.take(columns[across])
                tile[down, across] = backend.distance_tile(*sides)
        return xp.sqrt(tile, out=tile)

    def pair_distances(self, first: Array, second: Array) -> Array:
        store = self.store
        ends = (store.asarray(end, np.int32) for end in (first, second))
        return self.backend.xp.sqrt(self.backend.asarray(store.pair_distances(self.points, *ends)))

    def _new_search(
        self,
        queries: Array,
        own: Array | None,
        k: int,
        radius: float,
        allowed: Filter,
        out: Neighbors | None = None,
    ) -> Search:
        xp, m = self.backend.xp, len(queries)
        squared, positions = out or (xp.empty((m, k)), xp.empty((m, k), np.int32))
        squared.fill(squared_bound(radius))
        positions.fill(-1)
        own = xp.full(m, -1, np.int32) if own is None else own
        return Search(queries, own, *allowed, squared, positions)

    def _finish(self, search: Search, radius: float = math.inf) -> Neighbors:
        """Turn a search's results into distances, in place."""
        xp = self.backend.xp
        distances = xp.sqrt(search.squared, out=search.squared)
        if radius < math.inf:
            xp.copyto(distances, math.inf, where=search.positions < 0)
        return Neighbors(distances, search.positions)
