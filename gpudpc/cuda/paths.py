"""The Paths protocol in CUDA kernels: a thread to each small search, and many to a large one."""

from collections.abc import Iterator
from itertools import count

import cupy
import numpy as np

from gpudpc.backend.core import Array, Backend
from gpudpc.backend.paths import Graph, Groups, Paths, Sweeps
from gpudpc.cuda.cugraph import CugraphPaths
from gpudpc.cuda.launcher import launch

_FIRST_CAPACITY = 64
_GROWTH = 4
_LARGEST_LONE_SEARCH = 4096  # entries; a longer wait for one thread would leave the device idle
_ENTRY_BYTES = 32  # five ints and a double, and a share of the thread's flag and item
_PAIR_BYTES = 256  # what a pair from `close_groups` takes, with the caller's work on it
_CELL_BYTES = 32  # a distance, a mark, and a place in each of two frontiers


class CudaPaths:
    """A search that outgrows its scratch runs again with more, so none can overflow."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    def engine(self, name: str) -> Paths:
        return CugraphPaths(self._backend) if name == "cugraph" else self

    def distances(self, graph: Graph, sources: Array, limit: float) -> Array:
        out = cupy.full((len(sources), len(graph.offsets) - 1), np.inf)
        step = self._backend.batch_size(_CELL_BYTES * out.shape[1])
        for start in range(0, len(sources), step):
            part = slice(start, start + step)
            _search_rows(graph, out[part], sources[part], cupy.full(len(out[part]), limit))
        return out

    def nearest(self, graph: Graph, sources: Array) -> Array:
        found = cupy.full(len(graph.offsets) - 1, np.inf)
        found[sources] = 0
        _spread(graph, found, cupy.flatnonzero(found == 0), cupy.full(1, np.inf))
        return found

    def density(self, graph: Graph) -> Array:
        out = cupy.empty(len(graph.offsets) - 1)
        for wave in _Waves(self._backend, len(out)):
            launch("paths.density", len(wave[0]), *wave, *graph, out)
        return out

    def nearest_lower(self, graph: Graph, sources: Array, keys: Array) -> Array:
        out, n = cupy.empty(len(sources)), len(keys)
        waves = _Waves(self._backend, len(out), most=_LARGEST_LONE_SEARCH)
        for wave in waves:
            launch("paths.nearest_lower", len(wave[0]), *wave, *graph, sources, keys, out)
        step = self._backend.batch_size(_CELL_BYTES * n)
        for start in range(0, len(waves.left), step):
            items = waves.left[start : start + step]
            limits, starts = cupy.full(len(items), np.inf), sources[items]
            _search_rows(graph, cupy.full((len(items), n), np.inf), starts, limits, keys)
            out[items] = limits
        return out

    def close_groups(
        self, graph: Graph, groups: Groups, radii: Array, reach: Array
    ) -> Iterator[tuple[Array, Array, Array]]:
        slack = -reach
        _spread(graph, slack, cupy.flatnonzero(reach), cupy.zeros(1))
        job = (*graph, groups.labels, groups.offsets, groups.members, radii, -slack)
        # The caller works on a batch while its scratch is held, and may use half of the budget.
        for wave in _Waves(self._backend, len(radii), 2 * _ENTRY_BYTES + _PAIR_BYTES // 2):
            items, _, capacity, *_ = wave
            width = capacity // 4
            seconds, gaps = cupy.empty(len(items) * width, np.int32), cupy.empty(len(items) * width)
            launch("paths.close_groups", len(items), *wave, *job, seconds, gaps)
            if len(slots := cupy.flatnonzero(seconds >= 0)):
                yield items[slots // width], seconds[slots], gaps[slots]

    def costs(self, graph: Graph, groups: Groups, sweeps: Sweeps) -> Array:
        out = cupy.empty(int(sweeps.offsets[-1]))
        for wave in _Waves(self._backend, len(sweeps.begin), 4 * _ENTRY_BYTES):
            launch("paths.costs", len(wave[0]), *wave, *graph, *groups, *sweeps, out)
        return out


class _Waves:
    """Yields the first arguments of a kernel of paths.cu, until every item has had enough scratch.

    The items that need more than `most` entries end up in `left`.
    """

    def __init__(
        self, backend: Backend, n_items: int, entry_bytes: int = _ENTRY_BYTES, most: float = np.inf
    ) -> None:
        self._backend, self._entry_bytes, self._most = backend, entry_bytes, most
        self.left = cupy.arange(n_items, dtype=np.int32)

    def __iter__(self) -> Iterator[tuple[Array, int, int, Array, Array, Array]]:
        capacity = _FIRST_CAPACITY
        while len(self.left) and capacity <= self._most:
            step = min(self._backend.batch_size(self._entry_bytes * capacity), len(self.left))
            ints, doubles = cupy.empty(step * 5 * capacity, np.int32), cupy.empty(step * capacity)
            failed = cupy.empty(len(self.left), bool)
            for start in range(0, len(self.left), step):
                items = self.left[start : start + step]
                yield items, len(items), capacity, ints, doubles, failed[start : start + step]
            del ints, doubles
            self.left = self.left[failed]
            capacity *= _GROWTH if capacity < _LARGEST_LONE_SEARCH else 2


def _search_rows(
    graph: Graph, rows: Array, sources: Array, limits: Array, keys: Array | None = None
) -> None:
    """Fill each infinite row from its source; with `keys`, as far as a point of lower key."""
    frontier = cupy.arange(len(rows)) * rows.shape[1] + sources
    cells = rows.reshape(-1)
    cells[frontier] = 0
    _spread(graph, cells, frontier, limits, *(() if keys is None else (keys, keys[sources])))


def _spread(graph: Graph, cells: Array, frontier: Array, limits: Array, *goal: Array) -> None:
    """Lower `cells` along all paths from the frontier; `goal` is `advance`'s keys and ceilings."""
    n = len(graph.offsets) - 1
    keys, ceilings = goal or (cupy.empty(0, np.int32),) * 2
    listed_at, queues = cupy.zeros(len(cells), np.int32), cupy.empty((2, len(cells)), np.int64)
    for step in count(1):
        if not len(frontier):
            break
        n_next, queue = cupy.zeros(1, np.uint64), queues[step % 2]
        job = (*graph, n, keys, ceilings, len(ceilings), limits, cells, listed_at, queue, n_next)
        launch("paths_frontier.advance", len(frontier), frontier, len(frontier), step, *job)
        frontier = queue[: int(n_next[0])]
