"""The points within DCM-DPC's radius of each point: all of them, or those in a short list."""

from collections.abc import Iterator
from typing import TypeAlias

import numpy as np

from gpudpc.backend import Array
from gpudpc.backend.runs import batches, by_batch, spans
from gpudpc.index import Index
from gpudpc.methods.radius.pairs import few_columns

Offers: TypeAlias = Iterator[tuple[Array, Array]]  # positions, and a label that each sees

N_JOINED = 10
SEED_NEIGHBORS = 8
_PAIR_BYTES = 128
_SEARCHES_PER_LISTING = 16  # listing one point's ball costs about this many nearest searches
_REFRESHES_PER_SEARCH = 16  # one nearest search costs as much as reading this many labels
_HORIZON = 6  # rounds of votes that one wide search looks ahead
_RUN = 8  # points in tree order that share a wide search
_SLACK = 1 + 1e-9  # for rounding in the triangle inequality


class Balls:
    """Exact balls, through the index. No pair is stored."""

    def __init__(self, index: Index, radius: float) -> None:
        self.index, self.radius = index, radius
        # The last wide search: rounds since then, the points near a label, and bounds on how near.
        self._age = _HORIZON
        self._coming: Array = None
        self._distances: Array = None

    def weigh(self, weights: Array) -> Array:
        """Sum the weight of the other points in each ball."""
        return self.index.radius_sum(self.radius, weights)

    def members(self, queries: Array) -> Iterator[tuple[Array, Array, Array]]:
        """List the other points in the balls of `queries`, as `Index.within` does."""
        return self.index.within(queries, self.radius)

    def join(self, is_core: Array) -> Array:
        """Return the lowest position in each component of cores. Other points stay alone."""
        index, backend, xp = self.index, self.index.backend, self.index.backend.xp
        active = xp.flatnonzero(is_core).astype(np.int32)
        groups = backend.components(index.size, *self._seed_links(is_core, active))
        # Groups only merge, so a core that sees no other group never will.
        while len(active):
            own, keys = groups[active], xp.where(is_core, groups, np.int32(-1))
            found = index.nearest(active, keys, own, own, radius=self.radius).positions
            linked = xp.flatnonzero(found >= 0)
            groups = backend.components(index.size, own[linked], groups[found[linked]])[groups]
            active = active[linked]
        return groups

    def _seed_links(self, is_core: Array, cores: Array) -> tuple[Array, Array]:
        """Find links between cores that cost little and leave few groups."""
        index = self.index
        if few_columns(index):  # points that follow each other in a tree are mostly close
            near = index.pair_distances(cores[:-1], cores[1:]) < self.radius
            return cores[:-1][near], cores[1:][near]
        distances, positions = index.knn(min(SEED_NEIGHBORS, index.size - 1), cores)
        rows, slots = index.backend.xp.nonzero((distances < self.radius) & is_core[positions])
        return cores[rows], positions[rows, slots]

    def offers(self, labels: Array, newest: Array, n_waiting: int) -> Offers:
        """Yield each unlabelled point that sees a label, with two labels if it sees several.

        Only `newest` can have labelled neighbours. Asking from the cheaper side keeps the work
        linear even where labels creep along for thousands of rounds.
        """
        index, xp = self.index, self.index.backend.xp
        self._age += 1
        searches = n_waiting // _RUN + index.size // _REFRESHES_PER_SEARCH
        if len(newest) * _SEARCHES_PER_LISTING < searches:
            for places, found, _ in self.members(newest):
                waits = xp.flatnonzero(labels[found] < 0)
                yield found[waits], labels[newest[places[waits]]]
            return
        queries = self._within_reach(labels) if few_columns(index) else xp.flatnonzero(labels < 0)
        found = index.nearest(queries, labels, radius=self.radius).positions
        queries, first = queries[found >= 0], labels[found[found >= 0]]
        yield queries, first
        found = index.nearest(queries, labels, first, first, radius=self.radius).positions
        yield queries[found >= 0], labels[found[found >= 0]]

    def _within_reach(self, labels: Array) -> Array:
        """Return the unlabelled points, less many that are too far to see a label in this round.

        Labels move less than a radius in a round. So a wide search from one point in each short
        run bounds, by the triangle inequality, when the whole run can next be reached.
        """
        index, xp = self.index, self.index.backend.xp
        if self._age >= _HORIZON:
            waiting, reach = xp.flatnonzero(labels < 0), self.radius * (_HORIZON + 1)
            runs, leaders = xp.arange(len(waiting)) // _RUN, waiting[::_RUN]
            least = xp.minimum(index.nearest(leaders, labels, radius=reach).distances, reach)[runs]
            least -= index.pair_distances(leaders[runs], waiting)
            soon = xp.flatnonzero(least < self.radius * _HORIZON * _SLACK)
            self._age, self._coming, self._distances = 0, waiting[soon], least[soon]
        queries = self._coming[self._distances < self.radius * (self._age + 1) * _SLACK]
        return queries[labels[queries] < 0]


class ListedBalls:
    """Balls that hold only a point's nearest few.

    In many dimensions nearly every two clusters have a stray pair within the radius, so cores
    join only if each is among the other's very nearest.
    """

    def __init__(self, index: Index, radius: float, n_listed: int) -> None:
        self.backend, xp = index.backend, index.backend.xp
        self.distances, self.positions = index.knn(n_listed)
        self.inside = self.distances < radius
        self._offsets, self._listeners = xp.empty(0, np.int64), xp.empty(0, np.int32)

    def weigh(self, weights: Array) -> Array:
        """Sum the weight of the other points in each ball."""
        sums = self.backend.xp.empty(len(weights))

        def add(rows: slice) -> None:
            sums[rows] = (weights[self.positions[rows]] * self.inside[rows]).sum(axis=1)

        by_batch(self.backend, self.positions.shape, add)
        return sums

    def members(self, queries: Array) -> Iterator[tuple[Array, Array, Array]]:
        """List the other points in the balls of `queries`, as `Index.within` does."""
        step = self.backend.batch_size(_PAIR_BYTES * self.positions.shape[1])
        for start in range(0, len(queries), step):
            places, slots = self.backend.xp.nonzero(self.inside[queries[start : start + step]])
            rows = queries[start + places]
            yield start + places, self.positions[rows, slots], self.distances[rows, slots]

    def join(self, is_core: Array) -> Array:
        """Return the lowest position in each component of cores. Other points stay alone."""
        xp, n = self.backend.xp, len(is_core)
        nearest = self.backend.asarray(self.positions[:, :N_JOINED])
        linked = self.backend.mutual_mask(nearest) & self.inside[:, :N_JOINED]
        linked &= is_core[:, None] & is_core[nearest]
        heads = xp.broadcast_to(xp.arange(n, dtype=np.int32)[:, None], linked.shape)[linked]
        return self.backend.components(n, heads, nearest[linked])

    def offers(self, labels: Array, newest: Array, n_waiting: int) -> Offers:
        """Yield each unlabelled point that lists one of `newest`, with that one's label."""
        if not len(self._offsets):
            self._invert(labels < 0)
        begin, end = self._offsets[newest], self._offsets[newest + 1]
        for part in batches(self.backend, end - begin, _PAIR_BYTES):
            owners, places = spans(self.backend, begin[part], end[part])
            found = self._listeners[places]
            waits = labels[found] < 0
            yield found[waits], labels[newest[part][owners[waits]]]

    def _invert(self, waits: Array) -> None:
        """List, for each point, the waiting points whose balls hold it."""
        xp, n = self.backend.xp, len(waits)
        held = self.inside & waits[:, None]
        keys = xp.flatnonzero(held) // held.shape[1]
        keys += self.positions[held].astype(np.int64) * n
        keys.sort()
        self._offsets = xp.searchsorted(keys, xp.arange(n + 1) * n)
        self._listeners = (keys % n).astype(np.int32)
