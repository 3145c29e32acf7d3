"""GraphDPC's primitives: gpudpc's Links protocol, on NumPy arrays."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from cpu_fallback import links_edges, links_gaussians, links_merge
from cpu_fallback.links_contract import Part, contract, new_part, shrink

if TYPE_CHECKING:
    from cpu_fallback.backend import CpuBackend

# Rows summed by one task. The order of the sums follows from it, so it is not the pool's choice.
_FEWEST_ROWS, _MOST_ROWS, _TASKS = 2560, 1 << 16, 16
_EDGES_PER_LINK = 4  # for which a task has room; with more links it takes several calls
_GRAIN = 1 << 14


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
        inner, rows = np.empty(n), min(max(n // _TASKS + 1, _FEWEST_ROWS), _MOST_ROWS)
        room = min(rows, n) * k // _EDGES_PER_LINK + links_edges.CACHED_EDGES + k

        def crossing(start: int) -> list[Part]:
            stop, parts = min(start + rows, n), []
            while start < stop:
                part = new_part(room)
                arguments: list[Any] = [*edges, groups, inner, *part]
                start, count = links_edges.sum_edges(start, stop, *arguments)
                parts.append(shrink(part, count))
            return parts

        parts = [part for found in self._pool.map(crossing, range(0, n, rows)) for part in found]
        return *contract(self._pool, parts, np.arange(n_groups, dtype=np.int32), n_groups), inner

    def contract(
        self, ends: np.ndarray, sums: np.ndarray, groups: np.ndarray, n_groups: int
    ) -> tuple[np.ndarray, np.ndarray]:
        return contract(self._pool, [(ends, sums)], groups, n_groups)

    def merge(
        self, ends: np.ndarray, sums: np.ndarray, totals: np.ndarray, fixed: np.ndarray, rule: Any
    ) -> tuple[np.ndarray, np.ndarray]:
        nodes = np.arange(len(totals), dtype=np.int32)
        return links_merge.merge(ends, sums, totals, fixed, rule, nodes, len(nodes), self._pool)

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
