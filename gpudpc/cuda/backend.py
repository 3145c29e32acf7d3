"""The primitives of the Backend protocol, on CuPy arrays."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any

import cupy
import numpy as np

from gpudpc.backend.core import Array, Item, Result, Search, on_device
from gpudpc.cuda import scan, sorting, transfer
from gpudpc.cuda.launcher import launch
from gpudpc.cuda.tree import CudaTree

if TYPE_CHECKING:
    from gpudpc.cuda.links import CudaLinks
    from gpudpc.cuda.paths import CudaPaths

_FREE_SHARE = 0.8  # the rest is for the pool's fragments, compiled kernels and cuBLAS
_LARGEST_BATCH = 16 << 30  # bytes; milliseconds of work, beside which launches cost little
_FAN = 32  # values that one thread adds, or parents that it follows, in one launch
_TILE_QUERIES = 8
_STRIPS = 8  # of columns, at the most, in which rows are reordered


class CudaBackend:
    """Runs on CuPy's current device and stream."""

    name = "gpu"
    xp: Any = cupy
    fewest_tasks = 1  # one task already fills the device
    column_bytes = 0

    def __init__(self, advance: Callable[[float], None] = lambda _: None) -> None:
        self._advance = advance
        self.memory = int(_free_bytes() * _FREE_SHARE)

    @cached_property
    def paths(self) -> CudaPaths:
        from gpudpc.cuda.paths import CudaPaths

        return CudaPaths(self)

    @cached_property
    def links(self) -> CudaLinks:
        from gpudpc.cuda.links import CudaLinks

        return CudaLinks(self)

    def asarray(self, array: Any, dtype: Any = None) -> Array:
        return transfer.to_device(array, dtype)

    def to_host(self, array: Array) -> np.ndarray:
        return self.asarray(array).get() if on_device(array) else np.asarray(array)

    def batch_size(self, item_bytes: int) -> int:
        return max(1, min(self.memory, _LARGEST_BATCH) // max(1, item_bytes))

    def map(self, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        results = []
        for item in items:
            results.append(function(item))
            self._advance(len(results) / len(items))
        return results

    def take_rows(self, rows: Array, picks: Array) -> Array:
        return cupy.take(rows, picks, axis=0)

    def keep_rows(self, rows: Array, picks: Array) -> Array:
        step = max(self.batch_size(len(picks) * rows.itemsize), -(-rows.shape[1] // _STRIPS))
        for start in range(0, rows.shape[1], step):
            rows[: len(picks), start : start + step] = rows[picks, start : start + step]
        return rows[: len(picks)]

    def distinct_rows(self, rows: Array) -> tuple[Array, Array]:
        return sorting.distinct_rows(rows)

    def segment_sum(self, values: Array, groups: Array, n_groups: int) -> Array:
        n = len(values)
        if not n:
            return cupy.zeros(n_groups)
        order = cupy.argsort(groups)
        sums, groups = values[order], groups[order]
        offsets = cupy.searchsorted(groups, cupy.arange(n_groups + 1, dtype=np.int32))
        for stride in _powers_below(n):
            launch("segments.sum_step", n, sums, n, groups, offsets, stride, _FAN)
        return cupy.where(offsets[:-1] < offsets[1:], sums[cupy.minimum(offsets[:-1], n - 1)], 0.0)

    def segment_min(self, values: Array, groups: Array, n_groups: int) -> Array:
        largest = np.inf if values.dtype.kind == "f" else np.iinfo(values.dtype).max
        least = cupy.full(n_groups, largest, values.dtype)
        launch("segments.minimum", len(values), values, len(values), groups, least)
        return least

    def roots(self, parents: Array) -> Array:
        roots = parents.astype(np.int32)
        for _ in _powers_below(len(roots)):
            launch("forests.jump", len(roots), roots, len(roots), _FAN)
        return roots

    def components(self, n_points: int, heads: Array, tails: Array) -> Array:
        parents = cupy.arange(n_points, dtype=np.int32)
        launch("forests.join", len(heads), heads, tails, len(heads), parents)
        return self.roots(parents)

    def mutual_mask(self, neighbors: Array) -> Array:
        mutual = cupy.empty(neighbors.shape, np.bool_)
        launch("forests.mark_mutual", mutual.size, neighbors, mutual.size, mutual.shape[1], mutual)
        return mutual

    def distance_tile(self, queries: Array, points: Array) -> Array:
        (m, d), n = queries.shape, len(points)
        tile, columns = cupy.empty((m, n)), cupy.ascontiguousarray(points.T)
        job = (queries, m, columns, n, d, tile)
        launch("distances.distance_tile", -(-m // _TILE_QUERIES) * n, *job, QUERIES=_TILE_QUERIES)
        return tile

    def pair_distances(self, points: Array, first: Array, second: Array) -> Array:
        m, d = len(first), points.shape[1]
        squared = cupy.empty(m)
        launch("distances.pair_distances", m, points, d, first, second, m, squared)
        return squared

    def tree_order(self, points: Array) -> Array:
        return sorting.tree_order(points)

    def tree(self, points: Array) -> CudaTree:
        return CudaTree(points)

    def scan(self, search: Search, rows: Array, block: Array, start: int) -> None:
        scan.scan(search, rows, block, start)

    def rerank(
        self, queries: Array, points: Array, shortlist: Array, ties: Array, k: int
    ) -> tuple[Array, Array]:
        (m, length), apart = shortlist.shape, cupy.empty(shortlist.shape)
        found = cupy.full((m, k), np.inf), cupy.full((m, k), -1, np.int32)
        lists = (shortlist, m, length, apart)
        launch("rerank.measure", apart.size, queries, points, points.shape[1], *lists)
        launch("rerank.keep_nearest", m, *lists, ties, k, *found)
        return found


def _free_bytes() -> int:
    """Count what the device has free and what CuPy's pool holds unused, within the pool's limit."""
    pool = cupy.get_default_memory_pool()
    free = cupy.cuda.runtime.memGetInfo()[0] + pool.free_bytes()
    return min(free, pool.get_limit() - pool.used_bytes()) if pool.get_limit() else free


def _powers_below(n: int) -> list[int]:
    return [_FAN**level for level in range(n.bit_length()) if _FAN**level < n]
