"""GraphDPC's primitives on a GPU."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any, NamedTuple

import cupy
import numpy as np

from gpudpc.backend.core import Array
from gpudpc.backend.host import finish_merging
from gpudpc.backend.links import Edges, Gaussians, MergeRule
from gpudpc.cuda.launcher import launch

if TYPE_CHECKING:
    from gpudpc.cuda.backend import CudaBackend

HOST_LINKS = 1 << 14  # so few that a round on the host is quicker than a round's launches


class _Groups(NamedTuple):
    """The state between two rounds of merging."""

    ends: Array
    sums: Array
    totals: Array
    fixed: Array
    nodes: Array


class CudaLinks:
    """The Links protocol, on CuPy arrays."""

    def __init__(self, backend: CudaBackend) -> None:
        self._backend = backend

    def row_means(self, distances: Array) -> Array:
        return distances @ cupy.full(distances.shape[1], 1 / distances.shape[1])

    def neighbor_means(self, values: Array, neighbors: Array) -> Array:
        means = cupy.empty(len(values))
        launch("links.average", len(values), values, neighbors, *neighbors.shape, means)
        return means

    def parents(self, edges: Edges, ids: Array, reach: int) -> tuple[Array, Array]:
        n, k = edges.neighbors.shape
        parents, steps = cupy.empty(n, np.int32), cupy.empty(n)
        lists = (edges.distances, edges.neighbors, edges.mutual, edges.levels)
        launch("links.find_parents", n, *lists, ids, n, k, reach, parents, steps)
        return parents, steps

    def link(self, edges: Edges, groups: Array, n_groups: int) -> tuple[Array, Array, Array]:
        n, k = edges.neighbors.shape
        counts, inner = cupy.empty(n, np.int64), cupy.empty(n)
        launch("links.count_other_groups", n, edges.neighbors, groups, n, k, counts)
        stops = cupy.cumsum(counts)
        total = int(stops[-1])
        ends, sums = cupy.empty((total, 2), np.int32), cupy.empty((total, 2))
        launch("links.sum_edges", n, *edges, groups, stops, n, k, inner, ends, sums)
        del counts, stops
        return *self.contract(ends, sums, cupy.arange(n_groups, dtype=np.int32), n_groups), inner

    def contract(
        self, ends: Array, sums: Array, groups: Array, n_groups: int
    ) -> tuple[Array, Array]:
        n = len(ends)
        if not n:
            return ends, sums
        keys, is_first = cupy.empty(n, np.int64), cupy.empty(n, np.bool_)
        launch("links.pair_keys", n, ends, groups, n, keys)
        order = cupy.argsort(keys)
        launch("links.mark_runs", n, keys, order, n, is_first)
        starts = cupy.flatnonzero(is_first)
        runs = len(starts)
        new_ends, new_sums = cupy.empty((runs, 2), np.int32), cupy.empty((runs, 2))
        launch("links.sum_runs", runs, keys, order, sums, n, starts, runs, new_ends, new_sums)
        return new_ends, new_sums

    def merge(
        self, ends: Array, sums: Array, totals: Array, fixed: Array, rule: MergeRule
    ) -> tuple[Any, Any]:
        n_groups, to_host = len(totals), self._backend.to_host
        state = _Groups(ends, sums, totals, fixed, cupy.arange(n_groups, dtype=np.int32))
        children, records = cupy.empty((n_groups, 2), np.int32), cupy.empty((n_groups, 3))
        done = 0
        while len(state.ends) > HOST_LINKS:
            state = self._round(state, rule, n_groups + done, children[done:], records[done:])
            if done == n_groups - len(state.nodes):
                break
            done = n_groups - len(state.nodes)
        ends, sums, totals, fixed, nodes = (to_host(part) for part in state)
        tail = finish_merging(ends, sums, totals, fixed, rule, nodes, n_groups + done)
        return (
            np.concatenate([to_host(children[:done]), tail[0]]),
            np.concatenate([to_host(records[:done]), tail[1]]),
        )

    def _round(
        self, state: _Groups, rule: MergeRule, next_node: int, children: Array, records: Array
    ) -> _Groups:
        """Merge the groups that are each other's best link, and record that from row 0 on."""
        ends, n, size = state.ends, len(state.ends), len(state.nodes)
        scores, keys = cupy.empty(n), cupy.empty(n, np.int64)
        best_keys, choices = cupy.full(size, -(1 << 62), np.int64), cupy.full(size, size, np.int32)
        launch("links.score_links", n, *state, n, *rule, scores, keys, best_keys)
        launch("links.choose_partners", n, ends, keys, best_keys, n, choices)
        merging, kept = cupy.full(size, -1, np.int64), cupy.ones(size, np.bool_)
        launch("links.mark_pairs", n, ends, choices, n, merging, kept)

        counts = cupy.cumsum(kept, dtype=np.int32), cupy.cumsum(merging >= 0, dtype=np.int32)
        left, places = int(counts[0][-1]), cupy.empty(size, np.int32)
        groups = cupy.empty((left, 3)), cupy.empty(left, np.bool_), cupy.empty(left, np.int32)
        before = (ends, state.sums, scores, state.totals, state.fixed, state.nodes, merging, kept)
        after = (places, *groups, children, records)
        launch("links.join_pairs", size, *before, *counts, size, next_node, *after)
        return _Groups(*self.contract(ends, state.sums, places, left), *groups)

    def both_ways(self, neighbors: Array) -> tuple[Array, Array]:
        n, k = neighbors.shape
        starts, filled = cupy.zeros(n + 1, np.int64), cupy.full(n, k, np.int32)
        cupy.add.at(filled, neighbors.ravel(), np.int32(1))
        starts[1:] = cupy.cumsum(filled, dtype=np.int64)
        filled.fill(k)
        targets = cupy.empty(2 * n * k, np.int32)
        launch("links.list_both_ways", n * k, neighbors, starts, n * k, k, filled, targets)
        return starts, targets

    def walk(
        self, starts: Array, targets: Array, labels: Array, values: Array, n_labels: int
    ) -> tuple[Array, Array]:
        n, results = len(labels), (cupy.empty_like(labels), cupy.empty_like(values))
        launch("links.walk", n, starts, targets, labels, values, n, *results)
        return results

    def moments(self, points: Array, weights: Array, labels: Array, k: int) -> tuple[Any, Any, Any]:
        backend, d = self._backend, points.shape[1]
        totals = cupy.maximum(backend.segment_sum(weights, labels, k), 1e-100)
        means, covariances, centred = cupy.empty((k, d)), cupy.zeros((k, d, d)), []
        for a in range(d):
            values = points[:, a] - points[0, a]  # a large offset would swamp the sums
            means[:, a] = backend.segment_sum(weights * values, labels, k) / totals
            centred.append(values - means[labels, a])
            for b in range(a + 1):
                terms = weights * centred[a] * centred[b]
                covariances[:, a, b] = backend.segment_sum(terms, labels, k) / totals
        return totals.get(), (means + points[0]).get(), covariances.get()

    def likeliest(self, points: Array, labels: Array, models: Gaussians) -> Array:
        picked = cupy.empty_like(labels)
        launch("links.pick_likeliest", len(labels), points, labels, *points.shape, *models, picked)
        return picked
