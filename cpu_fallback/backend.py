"""The primitives of gpudpc's Backend protocol, on NumPy arrays."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import psutil
from joblib import cpu_count

from cpu_fallback import distances, distinct, forests, moves, offers, scan, segments
from cpu_fallback.blas import single_threaded_blas
from cpu_fallback.pool import Item, Pool, Result
from cpu_fallback.tree import CpuTree
from cpu_fallback.tree_order import tree_order

if TYPE_CHECKING:
    from cpu_fallback.links import CpuLinks
    from cpu_fallback.paths import CpuPaths

_FREE_SHARE = 0.9
_LARGEST_BATCH = 32 << 20  # bytes; a larger one only falls out of cache and delays Ctrl-C
_PADDING_BYTES = 256  # for each column, in the whole leaves that a thread lays rows out in
_COMPILED_VALUES = 1 << 15  # fewer would not repay compiling a loop; the bits are the same
_usable_cores = cache(cpu_count)  # it reads the container's limits from files


class CpuBackend:
    """Runs on `n_jobs` threads: all for None, and all but one for -2, as in scikit-learn."""

    name = "cpu"
    xp: Any = np

    def __init__(
        self, n_jobs: int | None = None, advance: Callable[[float], None] = lambda _: None
    ) -> None:
        if n_jobs is None or n_jobs < 0:
            n_jobs = max(1, _usable_cores() + 1 + (n_jobs or -1))
        self.pool = Pool(int(n_jobs), advance)
        self.fewest_tasks = 8 * self.pool.n_threads
        self.column_bytes = _PADDING_BYTES * self.pool.n_threads
        self.memory = int(psutil.virtual_memory().available * _FREE_SHARE)

    @cached_property
    def paths(self) -> CpuPaths:
        from cpu_fallback.paths import CpuPaths

        return CpuPaths(self)

    @cached_property
    def links(self) -> CpuLinks:
        from cpu_fallback.links import CpuLinks

        return CpuLinks(self)

    def asarray(self, array: Any, dtype: Any = None) -> np.ndarray:
        return np.asarray(self.to_host(array), dtype, order="C")

    def to_host(self, array: Any) -> np.ndarray:
        return array.get() if hasattr(array, "__cuda_array_interface__") else np.asarray(array)

    def batch_size(self, item_bytes: int) -> int:
        share = min(self.memory // self.pool.n_threads, _LARGEST_BATCH)
        return max(1, share // max(1, item_bytes))

    def map(self, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        with single_threaded_blas():
            return self.pool.map(function, items)

    def take_rows(self, rows: np.ndarray, picks: np.ndarray) -> np.ndarray:
        taken = np.empty((len(picks), rows.shape[1]), rows.dtype)

        def take(start: int, stop: int) -> None:
            rows.take(picks[start:stop], axis=0, out=taken[start:stop], mode="wrap")

        self.pool.run(take, len(picks), (1 << 17) // (rows.shape[1] + 4) + 1)
        return taken

    def keep_rows(self, rows: np.ndarray, picks: np.ndarray) -> np.ndarray:
        return moves.keep_rows(self.pool, rows, picks)

    def distinct_rows(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return distinct.distinct_rows(self.pool, rows)

    def segment_sum(self, values: np.ndarray, groups: np.ndarray, n_groups: int) -> np.ndarray:
        sums = np.zeros(n_groups)
        if len(values) < _COMPILED_VALUES:
            np.add.at(sums, groups, values)
        else:
            segments.add(values, groups, sums)
        return sums

    def segment_min(self, values: np.ndarray, groups: np.ndarray, n_groups: int) -> np.ndarray:
        largest = np.inf if values.dtype.kind == "f" else np.iinfo(values.dtype).max
        least = np.full(n_groups, largest, values.dtype)
        if len(values) < _COMPILED_VALUES:
            np.minimum.at(least, groups, values)
        else:
            segments.lower(values, groups, least)
        return least

    def roots(self, parents: np.ndarray) -> np.ndarray:
        roots = parents.astype(np.int32)
        forests.follow(roots)
        return roots

    def components(self, n_points: int, heads: np.ndarray, tails: np.ndarray) -> np.ndarray:
        parents = np.arange(n_points, dtype=np.int32)
        forests.join(parents, heads, tails)
        forests.follow(parents)
        return parents

    def mutual_mask(self, neighbors: np.ndarray) -> np.ndarray:
        mutual = np.empty(neighbors.shape, np.bool_)
        grain = (1 << 19) // (neighbors.shape[1] + 1) ** 2 + 1
        self.pool.run(forests.mark_mutual, len(neighbors), grain, neighbors, mutual)
        return mutual

    def distance_tile(self, queries: np.ndarray, points: np.ndarray) -> np.ndarray:
        return distances.distance_tile(self.pool, queries, points)

    def pair_distances(
        self, points: np.ndarray, first: np.ndarray, second: np.ndarray
    ) -> np.ndarray:
        return distances.pair_distances(self.pool, points, first, second)

    def tree_order(self, points: np.ndarray) -> np.ndarray:
        return tree_order(self.pool, points)

    def tree(self, points: np.ndarray) -> CpuTree:
        return CpuTree(self.pool, points)

    def scan(self, search: Any, rows: np.ndarray, block: np.ndarray, start: int) -> None:
        scan.scan(rows, block, start, *search)

    def rerank(
        self,
        queries: np.ndarray,
        points: np.ndarray,
        shortlist: np.ndarray,
        ties: np.ndarray,
        k: int,
    ) -> tuple[np.ndarray, np.ndarray]:
        found = np.full((len(queries), k), np.inf), np.full((len(queries), k), -1, np.int32)
        grain = (1 << 20) // (points.shape[1] * shortlist.shape[1]) + 1
        self.pool.run(offers.rerank, len(queries), grain, queries, points, shortlist, ties, *found)
        return found
