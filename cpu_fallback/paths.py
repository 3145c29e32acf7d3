"""gpudpc's Paths protocol on the CPU."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from queue import SimpleQueue
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph

from cpu_fallback import paths_costs, paths_search
from cpu_fallback.paths_lanes import WIDTH
from cpu_fallback.paths_search import BUDGET

if TYPE_CHECKING:
    from cpu_fallback.backend import CpuBackend

_RANGES_PER_THREAD = 8
_PAIR_BYTES = 256  # what a pair from `close_groups` takes, with the caller's work on it
_SPARE_PAIRS = 1 << 18


class CpuPaths:
    """Each thread has scratch for the whole graph, so no search can outgrow it.

    The caller's estimate of memory covers one thread's, and the budget limits how many more run.
    """

    def __init__(self, backend: CpuBackend) -> None:
        self._backend = backend

    def engine(self, name: str) -> CpuPaths:
        if name == "cugraph":
            raise ValueError(
                'geodesics="cugraph" needs the GPU backend, and this job runs on the CPU. '
                'Pass backend="gpu", or geodesics="native".'
            )
        return self

    def distances(self, graph: Any, sources: np.ndarray, limit: float) -> np.ndarray:
        n, work = len(graph.offsets) - 1, 8 * len(graph.targets) + 1
        if len(sources) * (work + 8 * n) < BUDGET:  # SciPy needs no compiling
            matrix = sparse.csr_array((graph.lengths, graph.targets, graph.offsets), shape=(n, n))
            return csgraph.dijkstra(matrix, indices=sources, limit=limit).reshape(-1, n)
        out = np.empty((len(sources), n))
        beyond = np.nextafter(limit, np.inf)  # a path that long never enters the queue

        def search(start: int, stop: int, heap: Any) -> tuple[int, None]:
            stop = min(stop, start + 1 + BUDGET // work)
            for source, found in zip(sources[start:stop, None], out[start:stop], strict=True):
                found.fill(beyond)
                found[source] = 0
                _spread(graph, source, found, heap)
                if beyond < np.inf:
                    found[found == beyond] = np.inf
            return stop, None

        for _ in self._waves(search, len(sources), _new_heap, graph, len(sources)):
            pass
        return out

    def nearest(self, graph: Any, sources: np.ndarray) -> np.ndarray:
        found = np.full(len(graph.offsets) - 1, np.inf)
        found[sources] = 0
        return _spread(graph, sources, found, _new_heap(len(found)))

    def density(self, graph: Any) -> np.ndarray:
        out = np.empty(len(graph.offsets) - 1)
        self._run(paths_search.density, len(out), _heap_scratch, graph, out)
        return out

    def nearest_lower(self, graph: Any, sources: np.ndarray, keys: np.ndarray) -> np.ndarray:
        out = np.empty(len(sources))
        self._run(paths_search.nearest_lower, len(out), _heap_scratch, graph, sources, keys, out)
        return out

    def close_groups(
        self, graph: Any, groups: Any, radii: np.ndarray, reach: np.ndarray
    ) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray]]:
        slack = -_spread(graph, np.flatnonzero(reach), -reach, _new_heap(len(reach)))
        n_groups = len(groups.offsets) - 1
        n_slots = self._backend.memory // 2 // _PAIR_BYTES
        size = n_groups + min(_SPARE_PAIRS, n_slots // 2)

        def search(start: int, stop: int, scratch: Any) -> tuple[int, Any]:
            pairs = (np.empty(size, np.int32), np.empty(size, np.int32), np.empty(size))
            out = (*pairs, np.full(n_groups, -1, np.int32))
            done, count = paths_search.close_groups(
                start, stop, scratch, graph, groups, radii, slack, out
            )
            return done, [column[:count].copy() for column in pairs]

        for wave in self._waves(search, n_groups, _heap_scratch, graph, max(1, n_slots // size)):
            firsts, seconds, gaps = map(np.concatenate, zip(*wave, strict=True))
            yield firsts, seconds, gaps

    def costs(self, graph: Any, groups: Any, sweeps: Any) -> np.ndarray:
        n_searches = len(sweeps.first)
        places = np.arange(n_searches) - np.searchsorted(sweeps.first, sweeps.first)
        bundles = np.append(np.flatnonzero(places % WIDTH == 0), n_searches)
        out = np.empty(sweeps.offsets[-1])
        arguments = (groups, sweeps, bundles, out)
        # One search can cover the graph many times over, so it looks at a flag as it goes.
        stopped = np.zeros(1, np.int32)

        def search() -> None:
            job = (*arguments, stopped)
            self._run(paths_costs.costs, len(bundles) - 1, _row_scratch, graph, *job)

        self._backend.pool.watch(search, lambda: stopped.fill(1))
        return out

    def _run(
        self, kernel: Callable[..., int], n_items: int, new_scratch: Any, graph: Any, *rest: Any
    ) -> None:
        def search(start: int, stop: int, scratch: Any) -> tuple[int, None]:
            return kernel(start, stop, scratch, graph, *rest), None

        for _ in self._waves(search, n_items, new_scratch, graph, n_items):
            pass

    def _waves(
        self,
        search: Callable[[int, int, Any], tuple[int, Any]],
        n_items: int,
        new_scratch: Callable[[int], tuple[np.ndarray, ...]],
        graph: Any,
        most_ranges: int,
    ) -> Iterator[list[Any]]:
        """Search ranges of items on the pool, and yield their results a wave at a time.

        A search may stop early. What it leaves is halved, which spreads costly items over threads.
        """
        pool, n_points = self._backend.pool, len(graph.offsets) - 1
        idle: SimpleQueue[Any] = SimpleQueue()
        idle.put(first := new_scratch(n_points))
        n_more = self._backend.memory // 2 // sum(part.nbytes for part in first)
        for _ in range(min(pool.n_threads - 1, n_more, n_items - 1)):
            idle.put(new_scratch(n_points))

        def work(span: tuple[int, int]) -> tuple[int, Any]:
            scratch = idle.get()
            try:
                return search(*span, scratch)
            finally:
                idle.put(scratch)

        n_ranges = 1 if n_points < 1000 else idle.qsize() * _RANGES_PER_THREAD
        step = max(1, -(-n_items // n_ranges))
        waiting = [(start, min(start + step, n_items)) for start in range(0, n_items, step)]
        while waiting:
            spans, waiting = waiting[:most_ranges], waiting[most_ranges:]
            outcomes = pool.map(work, spans)
            for (done, _), (_, stop) in zip(outcomes, spans, strict=True):
                middle = (done + stop) // 2
                waiting += [span for span in ((done, middle), (middle, stop)) if span[0] < span[1]]
            yield [result for _, result in outcomes]


def _new_heap(n: int) -> tuple[np.ndarray, ...]:
    return np.zeros(n, np.int32), np.empty(n + 1), np.empty(n + 1, np.int32)


def _heap_scratch(n: int) -> tuple[np.ndarray, ...]:
    place, keys, items = _new_heap(n)
    return np.full(n, np.inf), place, np.empty(n + 1, np.int32), keys, items


def _row_scratch(n: int) -> tuple[np.ndarray, ...]:
    n_rows = n + paths_costs.FIRST_ROW
    points, ring, queued = np.empty((3, n_rows), np.int32)
    padded = np.empty((2 * n_rows + 1) * WIDTH)
    skip = -padded.ctypes.data % (8 * WIDTH) // 8  # so that each row is one cache line
    rows, back = padded[skip : skip + 2 * n_rows * WIDTH].reshape(2, -1, WIDTH)
    return np.zeros(n, np.int32), points, ring, queued, rows, back, np.empty(n_rows)


def _spread(graph: Any, sources: np.ndarray, found: np.ndarray, heap: Any) -> np.ndarray:
    """Lower `found` along the paths from the sources, each of which starts at its own value."""
    sources, size = sources.astype(np.int32), 0
    while size := paths_search.spread(size, sources, graph, found, heap):
        sources = sources[:0]
    return found
