"""The searches that methods may ask for."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gpudpc.backend import Array, Backend, Profile
from gpudpc.backend.runs import inverse

GAUSSIAN_REACH = 4.0  # in radii; a point beyond adds less than 1.2e-7


class Neighbors(NamedTuple):
    """The nearest points to each query, nearest first."""

    distances: Array  # float64
    positions: Array  # int32

    def at(self, queries: slice) -> Neighbors:
        return Neighbors(self.distances[queries], self.positions[queries])


class Filter(NamedTuple):
    """The points that a query may take, and the order of equally near ones: see `Search`."""

    ties: Array
    keys: Array
    low: Array
    high: Array

    def at(self, queries: slice) -> Filter:
        return self._replace(low=self.low[queries], high=self.high[queries])


class Effort(NamedTuple):
    """How far an approximate search looks: see `CellIndex`."""

    n_probes: int  # cells at the most
    remoteness: float  # of a cell at the most
    spares: int = 0  # places beyond k in a shortlist from the sketches; 0 takes no shortlist
    trust: float = 0.0  # a shortlist must reach this far, for each unit of the true distance


EXACT = Effort(0, 0.0)


def spread_sample(size: int, count: int, seed: int = 0) -> np.ndarray:
    """Pick up to `count` numbers below `size`, one from each of equal ranges.

    They come from a hash, so they are the same on every run and under every NumPy.
    """
    count = min(count, size)
    edges = np.arange(count + 1) * size // count
    draws = np.arange(seed << 32, (seed << 32) + count, dtype=np.uint64)
    for _ in range(2):
        draws = (draws + 1) * np.uint64(0x9E3779B97F4A7C15)
        draws ^= draws >> 32
    return (edges[:-1] + (draws >> 1).astype(np.int64) % np.diff(edges)).astype(np.int32)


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

    def knn(self, k: int, queries: Array | None = None) -> Neighbors:
        """Find each point's k nearest other points, for 0 <= k < size; ties go to the lower id.

        Of a method's searches only this one can be approximate, and not for chosen `queries`. Only
        a precomputed sparse graph can have too few neighbours: a row then ends in entries with its
        own position and an infinite distance.
        """
        xp, own = self.backend.xp, self._own(queries)
        if k == 0:
            return Neighbors(xp.empty((len(own), 0)), xp.empty((len(own), 0), np.int32))
        if queries is not None:
            return self._knn(own, k, EXACT)
        effort, finish = self._effort(k)
        finish(found := self._knn(own, k, effort))
        return found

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
        low, high = (
            backend.xp.full(len(queries), end, np.int32) if np.isscalar(end) else end
            for end in (low, high)
        )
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
        reach: float | None = None,
    ) -> Array:
        """Sum weight times profile over the other points at d < reach.

        The reach is by default the radius, or 4 radii for "gaussian". There is one float64 sum for
        each position in `queries`, by default for all.
        """
        if reach is None:
            reach = radius * GAUSSIAN_REACH if profile == "gaussian" else radius
        weights = self.backend.asarray(weights, np.float64)
        return self._radius_sum(self._own(queries), weights, reach, profile, radius)

    @cached_property
    def by_id(self) -> Array:
        """The position of each id."""
        return inverse(self.backend, self.ids)

    def positions(self) -> Array:
        """Return every position, in order."""
        return self.backend.xp.arange(self.size, dtype=np.int32)

    def sample(self, count: int) -> Array:
        """Return the positions of up to `count` ids that are spread evenly, by rising id."""
        return self.by_id[self.backend.asarray(spread_sample(self.size, count))]

    def _own(self, queries: Array | None) -> Array:
        return self.positions() if queries is None else self.backend.asarray(queries, np.int32)

    def _unfiltered(self) -> Filter:
        nothing = self.backend.xp.empty(0, np.int32)
        return Filter(self.ids, nothing, nothing, nothing)

    def _effort(self, k: int) -> tuple[Effort, Callable[[Neighbors], None]]:
        """Say how far a search for every point's k neighbours must look, and what to do after."""
        return EXACT, lambda found: None

    def _knn(self, own: Array, k: int, effort: Effort) -> Neighbors:
        return self._search(own, k, math.inf, self._unfiltered())

    @abstractmethod
    def layout(self) -> dict[str, Any]:
        """Return the arrays and numbers from which `restore_index` makes this index again."""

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
        """Find the k <= size nearest points to new rows, as exactly as `knn` does."""

    @abstractmethod
    def _search(self, own: Array, k: int, radius: float, allowed: Filter) -> Neighbors:
        """Find the k nearest allowed points at d < radius; an empty slot is (inf, -1)."""

    @abstractmethod
    def _radius_sum(
        self, own: Array, weights: Array, reach: float, profile: Profile, radius: float
    ) -> Array:
        """Sum weight times profile over the other points at d < reach."""
