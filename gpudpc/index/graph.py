"""The index over a precomputed sparse graph of neighbours, which stays on the host."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any, NoReturn

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components, dijkstra

from gpudpc.backend import Array, Backend, Profile
from gpudpc.index.base import Effort, Filter, Index, Neighbors


class GraphIndex(Index):
    """Directed edges between distinct points, in CSR form. Positions are ids.

    An edge that is listed in both directions has one length.
    """

    def __init__(self, backend: Backend, offsets: Array, targets: Array, lengths: Array) -> None:
        size = len(offsets) - 1
        super().__init__(backend, backend.xp.arange(size, dtype=np.int32), None)
        parts = tuple(backend.to_host(part) for part in (lengths, targets, offsets))
        self.graph = sparse.csr_array(parts, shape=(size, size))

    def layout(self) -> dict[str, Any]:
        graph = self.graph
        return {"offsets": graph.indptr, "targets": graph.indices, "lengths": graph.data}

    @cached_property
    def _undirected(self) -> Any:
        return self.graph.maximum(self.graph.T)

    def query(self, rows: Any, k: int) -> Neighbors:
        """Take the least stored entries of `rows`, a sparse (m, size) matrix of distances."""
        return self._least(rows, k, np.full(rows.shape[0], -1))

    def pair_distances(self, first: Array, second: Array) -> Array:
        """Measure along the edges: one search for each distinct point of `first`."""
        heads, tails = self.backend.to_host(first), self.backend.to_host(second)
        lengths = np.empty(len(heads))
        for head in np.unique(heads):
            lengths[heads == head] = dijkstra(self._undirected, indices=head)[tails[heads == head]]
        return self.backend.asarray(lengths)

    def _knn(self, own: Array, k: int, effort: Effort) -> Neighbors:
        rows = self.backend.to_host(own)
        return self._least(self.graph[rows], k, rows)

    def _least(self, rows: Any, k: int, filler: np.ndarray) -> Neighbors:
        heads = np.repeat(np.arange(rows.shape[0]), np.diff(rows.indptr))
        order = np.lexsort((rows.indices, rows.data, heads))
        slots = np.arange(len(heads)) - rows.indptr[heads]
        kept = slots < k
        distances = np.full((rows.shape[0], k), math.inf)
        positions = np.repeat(filler.astype(np.int32)[:, None], k, axis=1)
        distances[heads[kept], slots[kept]] = rows.data[order[kept]]
        positions[heads[kept], slots[kept]] = rows.indices[order[kept]]
        return Neighbors(self.backend.asarray(distances), self.backend.asarray(positions))

    def _search(self, own: Array, k: int, radius: float, allowed: Filter) -> Neighbors:
        """Find the one nearest allowed point: one search for each kind of query."""
        rows, _, keys, low, high = (self.backend.to_host(part) for part in (own, *allowed))
        suits_itself = (keys[rows] >= 0) & ((keys[rows] < low) | (keys[rows] > high))
        kinds = np.stack([low, high, np.where(suits_itself, rows, -1)], axis=1)
        distances = np.full((len(rows), 1), math.inf)
        positions = np.full((len(rows), 1), -1, np.int32)
        # Most queries for another component end here, in a piece whose keys they all shun.
        n_pieces, pieces = connected_components(self._undirected, directed=False)
        least, most = np.full(n_pieces, np.iinfo(np.int32).max), np.full(n_pieces, -1)
        np.minimum.at(least, pieces[keys >= 0], keys[keys >= 0])
        np.maximum.at(most, pieces, keys)
        hopeful = (least[pieces[rows]] < low) | (most[pieces[rows]] > high)
        for kind in np.unique(kinds[hopeful], axis=0):
            sources = np.flatnonzero((keys >= 0) & ((keys < kind[0]) | (keys > kind[1])))
            sources = sources[sources != kind[2]]
            if len(sources):
                lengths, _, nearest = dijkstra(
                    self._undirected, indices=sources, min_only=True, return_predecessors=True
                )
                reached = (kinds == kind).all(axis=1) & (lengths[rows] < radius)
                distances[reached, 0] = lengths[rows[reached]]
                positions[reached, 0] = nearest[rows[reached]]
        return Neighbors(self.backend.asarray(distances), self.backend.asarray(positions))

    def within(self, queries: Array, radius: float) -> Iterator[tuple[Array, Array, Array]]:
        _refuse()

    def distances(self, rows: Array, columns: Array) -> Array:
        _refuse()

    def _radius_sum(
        self, own: Array, weights: Array, reach: float, profile: Profile, radius: float
    ) -> Array:
        _refuse()


def _refuse() -> NoReturn:
    raise TypeError("A sparse graph lacks most distances. Pass a dense matrix of distances.")
