"""GraphDPC's primitives: gpudpc's Links protocol, on NumPy arrays."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from cpu_fallback import links_edges, links_gaussians, links_merge

if TYPE_CHECKING:
    from cpu_fallback.backend import CpuBackend

# Edges summed by one call. The order of the sums follows from it, so it is not the pool's choice.
_EDGES_AT_ONCE, _FEWEST_ROWS = 1 << 16, 2048
_MOST_CALLS, _FEWEST_SHARES = 24, 16  # calls whose links one thread sums, while they are in cache
_GRAIN = 1 << 14

_Found = tuple[np.ndarray, np.ndarray]


class CpuLinks:
    """Runs on the threads of one backend."""

    def __init__(self, backend: CpuBackend) -> None:
        self._pool = backend.pool

    def row_means(self, distances: np.ndarray) -> np.ndarray:
        means = np.empty(len(distances))
        self._pool.run(links_edges.average_rows, len(means), 4 * _GRAIN, distances, means)
        return means

    def neighbor_means(self, values: np.ndarray, neighbors: np.ndarray) -> np.ndarray:
        means = np.empty(len(values))
        self._pool.run(links_edges.average, len(values), 4 * _GRAIN, values, neighbors, means)
        return means

    def parents(self, edges: Any, ids: np.ndarray, reach: int) -> tuple[np.ndarray, np.ndarray]:
        parents, steps = np.empty(len(ids), np.int32), np.empty(len(ids))
        lists = (edges.distances, edges.neighbors, edges.mutual, edges.levels)
        self._pool.run(
            links_edges.find_parents, len(ids), _GRAIN, *lists, ids, reach, parents, steps
        )
        return parents, steps

    def link(
        self, edges: Any, groups: np.ndarray, n_groups: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        n, k = edges.neighbors.shape
        inner, rows = np.empty(n), min(_EDGES_AT_ONCE // k, max(n // 4, _FEWEST_ROWS)) + 1
        share = rows * min(_MOST_CALLS, n // (rows * _FEWEST_SHARES) + 1)
        same = np.arange(n_groups, dtype=np.int32)

        def joined(parts: list[_Found], least: int) -> _Found:
            """Put links together, and sum the equal ones if there are at least so many."""
            ends, sums = (np.concatenate(part) for part in zip(*parts, strict=True))
            if len(ends) < least:
                return ends, sums
            ends, sums = self.contract(ends, sums, same, n_groups)
            return ends.copy(), sums.copy()

        def crossing(first: int) -> _Found:
            ends, sums, parts = np.empty((rows * k, 2), np.int32), np.empty((rows * k, 2)), []
            for start in range(first, min(first + share, n), rows):
                arguments: list[Any] = [*edges, groups, inner, ends, sums]
                count = links_edges.sum_edges(start, min(start + rows, n), *arguments)
                parts.append((ends[:count].copy(), sums[:count].copy()))
            return joined(parts, 2 * n_groups)  # fewer would not repay a pass over the groups

        return *joined(self._pool.map(crossing, range(0, n, share)), 0), inner

    def contract(
        self, ends: np.ndarray, sums: np.ndarray, groups: np.ndarray, n_groups: int
    ) -> tuple[np.ndarray, np.ndarray]:
        return links_merge.contract(ends, sums, groups, n_groups)

    def merge(
        self, ends: np.ndarray, sums: np.ndarray, totals: np.ndarray, fixed: np.ndarray, rule: Any
    ) -> tuple[np.ndarray, np.ndarray]:
        nodes = np.arange(len(totals), dtype=np.int32)
        return links_merge.merge(ends, sums, totals, fixed, rule, nodes, len(nodes))

    def both_ways(self, neighbors: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        starts = np.zeros(len(neighbors) + 2, np.int64)
        targets = np.empty(2 * neighbors.size, np.int32)
        links_edges.list_both_ways(neighbors, starts, targets)
        return starts[:-1], targets

    def walk(
        self,
        starts: np.ndarray,
        targets: np.ndarray,
        labels: np.ndarray,
        values: np.ndarray,
        n_labels: int,
    ) -> tuple[np.ndarray, np.ndarray]:
        results = np.empty_like(labels), np.empty_like(values)

        def step(start: int, stop: int) -> None:
            tally = np.zeros(n_labels, np.int64)
            links_edges.step(start, stop, starts, targets, labels, values, tally, *results)

        self._pool.run(step, len(labels), _GRAIN)
        return results

    def moments(
        self, points: np.ndarray, weights: np.ndarray, labels: np.ndarray, k: int
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        d = points.shape[1]
        totals, means, covariances = np.zeros(k), np.zeros((k, 3)), np.zeros((k, 3, 3))
        links_gaussians.add_moments(points, weights, labels, totals, means, covariances)
        return totals, means[:, :d] + points[0], covariances[:, :d, :d]

    def likeliest(self, points: np.ndarray, labels: np.ndarray, models: Any) -> np.ndarray:
        picked = np.empty_like(labels)
        job = (points, labels, *models, picked)
        self._pool.run(links_gaussians.pick_likeliest, len(labels), _GRAIN, *job)
        return picked
