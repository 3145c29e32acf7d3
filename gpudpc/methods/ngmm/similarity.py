"""The cost of a pair of micro-clusters, which is -log of their mean similarity, and its bounds."""

import numpy as np

from gpudpc.backend import Array, Backend
from gpudpc.backend.means import mean_cost
from gpudpc.backend.paths import Graph, Groups, Paths, Sweeps
from gpudpc.methods.clustering import inverse
from gpudpc.methods.ngmm.segments import batches, offsets_of, owners_of, run_offsets

_RESULT_BYTES = 160  # for each piece of each pair
_NEGLIGIBLE = 40.0  # exp(-40) of a sum is below its last bit


class MicroClusters:
    """The micro-clusters as groups, numbered from the smallest up.

    A pair (a, b) always has a < b, and is searched from a, whose size sets the work.
    """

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
        places = core_places(backend, cores, parents)
        sizes = xp.zeros(m, np.int32)
        xp.add.at(sizes, places, 1)
        self.places = xp.argsort(sizes, kind="stable").astype(np.int32)  # in `cores`
        self.sizes = sizes[self.places]
        labels = inverse(backend, self.places)[places]
        # Points with one parent are near each other, and so make a tight piece.
        members = xp.argsort(labels.astype(np.int64) * n + parents, kind="stable").astype(np.int32)
        self.weights = backend.segment_sum(weights, labels, m)
        self.shares = weights / self.weights[labels]
        self.groups = Groups(labels, offsets_of(backend, self.sizes), members, self.shares[members])

    def costs(self, first: Array, second: Array, ceilings: Array) -> Array:
        """Return the cost of each pair; one above its ceiling may come out low, but still above.

        Pairs are sorted by (first, second).
        """
        radii = self.backend.xp.sqrt(ceilings * (1 + 1e-6) + _NEGLIGIBLE)
        return self.lower_bounds(first, second, radii, len(self.shares))

    def lower_bounds(self, first: Array, second: Array, radii: Array, n_pieces: int) -> Array:
        """Bound the costs of sorted pairs from below.

        Each first group is cut into pieces, whose members all count as being as near as their
        nearest, and a longer path than the pair's radius may count as that long.
        """
        backend = self.backend
        counts = backend.xp.minimum(self.sizes[first], n_pieces)
        bounds = backend.xp.empty(len(first))
        for part in batches(backend, counts, _RESULT_BYTES):
            bounds[part] = self._sweep(first[part], second[part], radii[part], n_pieces)
        return bounds

    def _sweep(self, first: Array, second: Array, radii: Array, n_pieces: int) -> Array:
        backend, xp, groups = self.backend, self.backend.xp, self.groups
        lists = run_offsets(backend, first)
        group = first[lists[:-1]]
        radius = -backend.segment_min(-radii, owners_of(backend, lists), len(group))
        size = self.sizes[group].astype(np.int64)
        counts = xp.minimum(size, n_pieces)

        starts = offsets_of(backend, counts)
        owner = owners_of(backend, starts)
        piece = xp.arange(len(owner)) - starts[owner]
        begin, end = (
            groups.offsets[group][owner] + cut * size[owner] // counts[owner]
            for cut in (piece, piece + 1)
        )
        offsets = offsets_of(backend, (lists[1:] - lists[:-1])[owner])
        sweeps = Sweeps(begin, end, radius[owner], lists[owner], offsets, second)
        costs = self.paths.costs(self.graph, groups, sweeps)

        spans = offsets_of(backend, end - begin)
        holder = owners_of(backend, spans)
        members = xp.arange(len(holder)) + (begin - spans[:-1])[holder]
        shares = backend.segment_sum(groups.shares[members], holder, len(owner))
        search = owners_of(backend, offsets)
        pairs = (xp.arange(len(search)) + (sweeps.first - offsets[:-1])[search]).astype(np.int32)
        return mean_cost(backend, costs, shares[search], pairs, len(first))


def core_places(backend: Backend, cores: Array, parents: Array) -> Array:
    """Return the place in `cores` of the core that each point leads to."""
    places = backend.xp.zeros(len(parents), np.int32)
    places[cores] = backend.xp.arange(len(cores), dtype=np.int32)
    return places[backend.roots(parents)]
