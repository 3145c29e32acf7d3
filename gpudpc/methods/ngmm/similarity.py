"""The cost of a pair of micro-clusters, which is -log of their mean similarity, and its bounds."""

from functools import cached_property

import numpy as np

from gpudpc.backend import Array, Backend
from gpudpc.backend.means import mean_cost
from gpudpc.backend.paths import Graph, Groups, Paths, Sweeps
from gpudpc.backend.runs import batches, inverse, offsets_of, owners_of, run_offsets, spans, tally
from gpudpc.methods.clustering import falling_order, peak_places
from gpudpc.methods.ngmm.forest import Links

N_PIECES = 8  # of a group, for a first bound or an estimate
_RESULT_BYTES = 160  # for each piece of each pair
_NEGLIGIBLE = 40.0  # exp(-40) of a sum is below its last bit


class MicroClusters:
    """The micro-clusters as groups, in the order of their cores' positions for the cache."""

    def __init__(
        self,
        backend: Backend,
        paths: Paths,
        graph: Graph,
        weights: Array,
        cores: Array,
        parents: Array,
    ) -> None:
        """`cores` lists the densest first, and `parents` lead from every point to one of them."""
        xp, n, m = backend.xp, len(parents), len(cores)
        self.backend, self.paths, self.graph, self.count = backend, paths, graph, m
        self.places = xp.argsort(cores).astype(np.int32)  # in `cores`
        labels = peak_places(backend, cores[self.places], parents)
        self.sizes = tally(backend, labels, m)
        # Points with one parent are near each other, and so make a tight piece.
        members = xp.argsort(labels.astype(np.int64) * n + parents, kind="stable").astype(np.int32)
        self.weights = backend.segment_sum(weights, labels, m)
        self.shares = weights / self.weights[labels]
        self.groups = Groups(labels, offsets_of(backend, self.sizes), members, self.shares[members])

    @cached_property
    def _turns(self) -> Array:
        """Rank the groups by how little it costs to search from them for each of their pairs.

        Each member takes a search. But a sparse group far out has pairs with very many dense ones,
        which its own searches all serve at once.
        """
        backend, graph = self.backend, self.graph
        ends = backend.xp.maximum(graph.offsets[1:] - 1, 0)  # a point's longest edge is its last
        longest = -backend.segment_min(-graph.lengths[ends], self.groups.labels, self.count)
        return inverse(backend, falling_order(backend, longest / self.sizes, self.places))

    def cheaper_first(self, pairs: Links) -> Links:
        """Turn each pair so that it is searched from the end where that costs less."""
        xp, (first, second, costs) = self.backend.xp, pairs
        if not len(first):
            return pairs
        turned = self._turns[first] > self._turns[second]
        return Links(xp.where(turned, second, first), xp.where(turned, first, second), costs)

    def keys(self, first: Array, second: Array) -> Array:
        """Return an int64 for each ordered pair, which sorts by the first and then the second."""
        return first.astype(np.int64) * self.count + second

    def costs(self, pairs: Links) -> Links:
        """Replace ceilings by the costs. A cost above its ceiling may come out low, but above."""
        return self._measure(self.cheaper_first(pairs), len(self.shares), False)

    def estimates(self, pairs: Links) -> Array:
        """Estimate the costs of adjacent pairs with ceilings, at a small part of the work."""
        return self._measure(self.cheaper_first(pairs), N_PIECES, True).costs

    def lower_bounds(self, pairs: Links, radii: Array, n_pieces: int) -> Links:
        """Bound the costs of distinct pairs from below.

        Each first group is cut into pieces, whose members all count as being as near as their
        nearest, and a longer path than the pair's radius may count as that long.
        """
        return self._measure(pairs, n_pieces, False, radii)

    def _measure(self, pairs: Links, n_pieces: int, rough: bool, radii: Array = None) -> Links:
        backend, xp, (first, second, ceilings) = self.backend, self.backend.xp, pairs
        if radii is None:
            radii = xp.sqrt(ceilings * (1 + 1e-6) + _NEGLIGIBLE)
        order, costs = xp.argsort(self.keys(first, second)), xp.empty(len(first))
        for part in batches(backend, xp.minimum(self.sizes[first[order]], n_pieces), _RESULT_BYTES):
            some = order[part]
            costs[some] = self._sweep(first[some], second[some], radii[some], n_pieces, rough)
        return Links(first, second, costs)

    def _sweep(
        self, first: Array, second: Array, radii: Array, n_pieces: int, rough: bool
    ) -> Array:
        backend, xp, groups = self.backend, self.backend.xp, self.groups
        lists = run_offsets(backend, first)
        group = first[lists[:-1]]
        radius = -backend.segment_min(-radii, owners_of(backend, lists), len(group))
        size = self.sizes[group].astype(np.int64)
        counts = xp.minimum(size, n_pieces)

        owner, piece = spans(backend, 0 * counts, counts)
        begin, end = (
            groups.offsets[group][owner] + cut * size[owner] // counts[owner]
            for cut in (piece, piece + 1)
        )
        offsets = offsets_of(backend, (lists[1:] - lists[:-1])[owner])
        sweeps = Sweeps(begin, end, radius[owner], lists[owner], offsets, second, rough)
        costs = self.paths.costs(self.graph, groups, sweeps)

        holder, members = spans(backend, begin, end)
        shares = backend.segment_sum(groups.shares[members], holder, len(owner))
        search, pairs = spans(backend, sweeps.first, lists[owner + 1])
        return mean_cost(backend, costs, shares[search], pairs.astype(np.int32), len(first))
