"""Minimum spanning forests over weighted links, by Borůvka's rounds."""

from typing import NamedTuple

import numpy as np

from gpudpc.backend import Array, Backend


class Links(NamedTuple):
    """Pairs of nodes, each with a cost."""

    first: Array  # int32
    second: Array  # int32
    costs: Array  # float64

    def take(self, picks: Array) -> "Links":
        return Links(self.first[picks], self.second[picks], self.costs[picks])


class Forest:
    """The spanning forest of links that are listed from the cheapest up; earlier ones win ties."""

    def __init__(self, backend: Backend, n_nodes: int, links: Links) -> None:
        xp = self._xp = backend.xp
        self._n_nodes = n_nodes
        # For each round: the cost of each part's cheapest link, and the part that it ends up in.
        self._rounds: list[tuple[Array, Array]] = []
        self.chosen = xp.zeros(len(links.first), bool)
        first, second, places = links.first, links.second, xp.arange(len(links.first))
        while len(open_links := xp.flatnonzero(first != second)):
            first, second, places = first[open_links], second[open_links], places[open_links]
            order = xp.arange(len(places), dtype=np.int32)
            best = xp.minimum(
                *(backend.segment_min(order, end, n_nodes) for end in (first, second))
            )
            picks = best[best < len(places)]
            self.chosen[places[picks]] = True
            roots = backend.components(n_nodes, first[picks], second[picks])
            numbers = xp.cumsum(roots == xp.arange(n_nodes), dtype=np.int32) - 1
            costs = xp.zeros(n_nodes)
            costs[best < len(places)] = links.costs[places[picks]]
            parts, n_nodes = numbers[roots], int(numbers[-1]) + 1
            self._rounds.append((costs, parts))
            first, second = parts[first], parts[second]
        self.links = links.take(self.chosen)

    def climb(self, first: Array, second: Array, skipped: int = 0) -> tuple[Array, Array]:
        """Return the dearest link that each end's part picks before the two are in one part.

        The larger of these is the dearest link on the way between the ends (King, 1997). Those of
        the first `skipped` rounds do not count, and no link counts as 0.
        """
        xp = self._xp
        dearest, places = (xp.zeros(len(first)), xp.zeros(len(first))), xp.arange(len(first))
        for number, (costs, parts) in enumerate(self._rounds):
            if number >= skipped:
                for values, end in zip(dearest, (first, second), strict=True):
                    values[places] = xp.maximum(values[places], costs[end])
            first, second = parts[first], parts[second]
            apart = xp.flatnonzero(first != second)
            first, second, places = first[apart], second[apart], places[apart]
        return dearest

    def bottlenecks(self, first: Array, second: Array, skipped: int = 0) -> Array:
        """Return the dearest link on the way between each pair of distinct, connected nodes."""
        return self._xp.maximum(*self.climb(first, second, skipped))

    def early_costs(self, n_rounds: int) -> Array:
        """Return the dearest link that each node's part picks in the first rounds, or 0."""
        dearest, nodes = self._xp.zeros(self._n_nodes), self._xp.arange(self._n_nodes)
        for costs, parts in self._rounds[:n_rounds]:
            dearest, nodes = self._xp.maximum(dearest, costs[nodes]), parts[nodes]
        return dearest
