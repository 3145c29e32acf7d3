"""The approximate index for many dimensions: a query meets only the cells nearest to it.

Cells come from k-means. Every distance that decides anything is exact, so the result is a function
of the points alone. How many cells to probe is measured: a sample's true neighbours show how far
down a query's list of cells they lie.
"""

import math
from typing import Any

import numpy as np

from gpudpc.backend import Array, Backend
from gpudpc.index.base import Neighbors
from gpudpc.index.tiles import TileIndex

TARGET_RECALL = 0.95
_RECALL_SAMPLE = 512
_STANDARD_ERRORS = 2.5  # by which the sampled recall must clear the target
_CELLS_PER_ROOT = 1.0  # times the root of the number of points
_TRAINING_POINTS = 32  # to a cell
_ROUNDS = 5


def _sample(size: int, count: int, seed: int) -> np.ndarray:
    """Pick the same ids on every run. `RandomState` is frozen, so also under every NumPy."""
    if count >= size:
        return np.arange(size, dtype=np.int32)
    edges = np.arange(count + 1) * size // count
    return np.random.RandomState(seed).randint(edges[:-1], edges[1:]).astype(np.int32)


def _flat_index(backend: Backend, centres: Array) -> TileIndex:
    return TileIndex(backend, centres, backend.xp.arange(len(centres), dtype=np.int32))


def find_cells(points: TileIndex, by_id: Array) -> tuple[Array, Array]:
    """Return the cells' centres, and the cell of each of `points.points`.

    `by_id` lists the rows that are distinct points, in the order of their ids.
    """
    backend, xp = points.backend, points.backend.xp
    n_cells = max(1, round(_CELLS_PER_ROOT * math.sqrt(len(by_id))))
    count = max(n_cells, min(_TRAINING_POINTS * n_cells, len(by_id) // 8))  # as budgeted
    sample = points.take(by_id[backend.asarray(_sample(len(by_id), count, 0))])
    centres = sample[backend.asarray(_sample(len(sample), n_cells, 1))]
    for _ in range(_ROUNDS):
        cells = _flat_index(backend, centres).query(sample, 1).positions[:, 0]
        centres = _means(backend, sample, backend.asarray(cells), len(centres))
    return centres, xp.ravel(_flat_index(backend, centres).query(points.points, 1).positions)


def _means(backend: Backend, rows: Array, groups: Array, n_groups: int) -> Array:
    """Return the mean row of each group that is not empty."""
    xp = backend.xp
    counts = xp.bincount(groups, minlength=n_groups)
    sums = xp.empty((n_groups, rows.shape[1]))
    step = backend.batch_size(32 * len(rows))
    for start in range(0, rows.shape[1], step):
        values = backend.asarray(rows[:, start : start + step], np.float64)
        width = values.shape[1]
        slots = groups[:, None] * width + xp.arange(width, dtype=np.int32)
        total = backend.segment_sum(values.ravel(), slots.ravel(), n_groups * width)
        sums[:, start : start + step] = total.reshape(n_groups, width)
    return backend.asarray(sums[counts > 0] / counts[counts > 0][:, None], rows.dtype)


class CellIndex(TileIndex):
    """Points sorted by cell: cell c is the positions `edges[c]:edges[c + 1]`."""

    def __init__(
        self,
        backend: Backend,
        points: Array,
        ids: Array,
        centres: Array,
        edges: Array,
        n_probes: int = 0,
        store: Backend | None = None,
    ) -> None:
        super().__init__(backend, points, ids, store)
        self.centres = _flat_index(backend, centres)
        self.edges = backend.to_host(edges)
        self.n_probes = n_probes  # the most that a `knn` has needed, and what new rows get

    def layout(self) -> dict[str, Any]:
        cells = {"centres": self.centres.points, "edges": self.edges, "n_probes": self.n_probes}
        return super().layout() | cells

    def query(self, rows: Array, k: int) -> Neighbors:
        if not self.n_probes:
            return super().query(rows, k)
        backend, xp = self.backend, self.backend.xp
        # Rows of one cell probe much the same cells, so they share their matrix products.
        order = xp.argsort(self.centres.query(rows, 1).positions[:, 0])
        picks = backend.to_host(order) if isinstance(rows, np.ndarray) else order

        def answer(part: slice) -> Neighbors:
            return self._probe(backend.asarray(rows[picks[part]]), None, k, self.n_probes)

        found = self._in_parts(len(rows), k, self._probe_size(len(rows), k, self.n_probes), answer)
        return Neighbors(*(part[xp.argsort(order)] for part in found))

    def _knn(self, own: Array, k: int, effort: int) -> Neighbors:
        if not effort:
            return super()._knn(own, k, effort)

        def answer(part: slice) -> Neighbors:
            return self._probe(self.take(own[part]), own[part], k, effort)

        return self._in_parts(len(own), k, self._probe_size(len(own), k, effort), answer)

    def _probe_size(self, n_queries: int, k: int, n_probes: int) -> int:
        return self._task_size(n_queries, k + n_probes, n_probes * self.size // self.centres.size)

    def _effort(self, k: int) -> int:
        """Find the fewest probes that reach the target recall on a sample, and note that recall."""
        backend, n_cells = self.backend, self.centres.size
        wanted = backend.xp.zeros(self.size, np.bool_)
        wanted[backend.asarray(_sample(self.size, _RECALL_SAMPLE, 2))] = True
        own = self.positions()[wanted[self.ids]]
        truth = backend.to_host(self.knn(k, own).positions)
        apart = backend.to_host(backend.distance_tile(self.take(own), self.centres.points))
        turns = np.argsort(np.argsort(apart, axis=1, kind="stable"), axis=1)
        turns = np.take_along_axis(turns, np.searchsorted(self.edges, truth, "right") - 1, axis=1)
        for n_probes in range(1, n_cells + 1):
            recalls = np.sort((turns < n_probes).mean(axis=1))
            error = recalls.std() / math.sqrt(len(recalls))
            if recalls.mean() - _STANDARD_ERRORS * error >= TARGET_RECALL:
                break
        self.recall = min(float(recalls.mean()), self.recall or 1.0)
        self.n_probes = max(self.n_probes, n_probes)
        return n_probes

    def _probe(self, queries: Array, own: Array | None, k: int, n_probes: int) -> Neighbors:
        """Search each query's nearest cells, and all the points if those hold fewer than k."""
        backend, xp, n_cells = self.backend, self.backend.xp, self.centres.size
        probes = self.centres._scan_all(queries, None, n_probes).positions.ravel()
        visits = xp.argsort(probes, kind="stable")
        rows = (visits // n_probes).astype(np.int32)
        ends = backend.to_host(xp.cumsum(xp.bincount(probes, minlength=n_cells)))
        counts = np.diff(ends, prepend=0)
        search = self._new_search(queries, own, k, math.inf, self._unfiltered())
        # The busiest cells are the queries' own. Taking them first tightens the bounds early.
        for cell in np.argsort(-counts)[: np.count_nonzero(counts)].tolist():
            start, stop = self.edges[cell : cell + 2].tolist()
            if start < stop:
                self._scan(search, rows[ends[cell] - counts[cell] : ends[cell]], start, stop)
        found = self._finish(search)
        short = xp.flatnonzero(found.positions[:, -1] < 0)
        if len(short):
            found.distances[short], found.positions[short] = self._scan_all(
                queries[short], search.own[short], k
            )
        return found
