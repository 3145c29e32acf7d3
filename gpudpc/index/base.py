"""The searches that methods may ask for."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gpudpc.backend import Array, Backend, Profile

GAUSSIAN_REACH = 4.0  # in radii; a point beyond adds less than 1.2e-7


class Neighbors(NamedTuple):
    """The nearest points to each query, nearest first."""

    distances: Array  # float64
    positions: Array  # int32


class Filter(NamedTuple):
    """The points that a query may take, and the order of equally near ones: see `Search`."""

    ties: Array
    keys: Array
    low: Array
    high: Array


class Index(ABC):
    """Distinct points, kept in the order that makes searches fast.

    A *position* is a place in that order, and every per-point array of a method follows it.
    Positions may differ between backends, so they never decide anything: `ids` breaks ties.
    """

    recall: float | None = None  # the lowest sampled recall of an approximate `knn` so far

    def __init__(self, backend: Backend, ids: Array, dimension: int | None) -> None:
        self.backend = backend
        self.ids = ids  # (n,) int32, a permutation: each point's place in lexicographic order
        self.size = len(ids)
        self.dimension = dimension  # columns; None for precomputed distances

    def knn(self, k: int) -> Neighbors:
        """Find each point's k nearest other points, for 0 <= k < size; ties go to the lower id.

        Only this search can be approximate. Only a precomputed sparse graph can have too few:
        a row then ends in entries with its own position and an infinite distance.
        """
        xp = self.backend.xp
        if k == 0:
            return Neighbors(xp.empty((self.size, 0)), xp.empty((self.size, 0), np.int32))
        return self._knn(k)

    def nearest(
        self,
        queries: Array,
        keys: Array,
        low: Array | int = 0,
        high: Array | int = -1,
        *,
        radius: float = math.inf,
        ties: Array | None = None,
    ) -> Neighbors:
        """Find, for each position in `queries`, the nearest other point with a suitable key.

        A key suits if it is not negative and lies outside `low..high` (closed; one range, or one
        for each query). The point must be at less than `radius`. Equal distances go to the lower
        value of `ties`, by default the id. Where there is none the answer is (inf, -1).

            nearest denser:       nearest(q, rank, rank[q], size, ties=rank)
            nearest labelled:     nearest(q, labels)
            nearest other label:  nearest(q, labels, labels[q], labels[q])

        Without a tree each query costs a pass over all points, so settle what you can from the
        lists of `knn` first. A sparse graph measures along its edges.
        """
        backend = self.backend
        low, high = (backend.xp.full(len(queries), 0, np.int32) + end for end in (low, high))
        allowed = Filter(
            *(
                backend.asarray(values, np.int32)
                for values in (self.ids if ties is None else ties, keys, low, high)
            )
        )
        found = self._search(backend.asarray(queries, np.int32), 1, radius, allowed)
        return Neighbors(found.distances[:, 0], found.positions[:, 0])

    def radius_sum(
        self,
        radius: float,
        weights: Array,
        profile: Profile = "cutoff",
        queries: Array | None = None,
    ) -> Array:
        """Sum weight times profile over the other points at d < radius (4 radii for "gaussian").

        There is one float64 sum for each position in `queries`, by default for all.
        """
        backend = self.backend
        own = self.positions() if queries is None else backend.asarray(queries, np.int32)
        reach = radius * GAUSSIAN_REACH if profile == "gaussian" else radius
        return self._radius_sum(own, backend.asarray(weights, np.float64), reach, profile, radius)

    def positions(self) -> Array:
        """Return every position, in order."""
        return self.backend.xp.arange(self.size, dtype=np.int32)

    def _unfiltered(self) -> Filter:
        nothing = self.backend.xp.empty(0, np.int32)
        return Filter(self.ids, nothing, nothing, nothing)

    def _knn(self, k: int) -> Neighbors:
        return self._search(self.positions(), k, math.inf, self._unfiltered())

    @abstractmethod
    def within(self, queries: Array, radius: float) -> Iterator[tuple[Array, Array, Array]]:
        """List the other points at d < radius of each position in `queries`.

        Yields (places in `queries`, ascending; positions; distances) in batches that fit the
        memory budget. All the pairs of one query are in one batch.
        """

    @abstractmethod
    def distances(self, rows: Array, columns: Array) -> Array:
        """Return the matrix of distances between two lists of positions. The caller sizes it."""

    @abstractmethod
    def pair_distances(self, first: Array, second: Array) -> Array:
        """Return the distance between the positions `first[i]` and `second[i]`."""

    @abstractmethod
    def query(self, rows: Array, k: int) -> Neighbors:
        """Find the k <= size nearest points to new rows, exactly; ties go to the lower id."""

    @abstractmethod
    def _search(self, own: Array, k: int, radius: float, allowed: Filter) -> Neighbors:
        """Find the k nearest allowed points at d < radius; an empty slot is (inf, -1)."""

    @abstractmethod
    def _radius_sum(
        self, own: Array, weights: Array, reach: float, profile: Profile, radius: float
    ) -> Array:
        """Sum weight times profile over the other points at d < reach."""
