"""The approximate index for many dimensions: a query meets only the cells nearest to it.

Every distance that decides anything is exact, so the result is a function of the points alone. How
far to probe is measured: a sample's true neighbours show how remote their cells can be.
"""

import math
from typing import Any

import numpy as np

from gpudpc.backend import Array, Backend
from gpudpc.backend.runs import inverse, offsets_of, tally
from gpudpc.index.base import EXACT, Effort, Neighbors
from gpudpc.index.kmeans import flat_index
from gpudpc.index.tiles import TileIndex

TARGET_RECALL = 0.95
_RECALL_SAMPLE = 512
_STANDARD_ERRORS = 2.5  # by which the sampled recall must clear the target


def _remoteness(distances: Array, sizes: Array) -> Array:
    """Rate each query's cells, given nearest first, by how little a probe would repay.

    It is the points in nearer cells, times how much farther the centre is than the nearest. So a
    query deep inside its cell probes few, and one between many cells probes them all.
    """
    farther = 1.0 - distances[:, :1] / (distances + (distances == 0))
    return (sizes.cumsum(axis=1) - sizes) * farther


class CellIndex(TileIndex):
    """Points sorted by cell: cell c is the positions `edges[c]:edges[c + 1]`."""

    def __init__(
        self,
        backend: Backend,
        points: Array,
        ids: Array,
        centres: Array,
        edges: Array,
        effort: Effort = EXACT,
        store: Backend | None = None,
    ) -> None:
        super().__init__(backend, points, ids, store)
        self.centres = flat_index(backend, centres)
        self.edges = backend.to_host(edges)
        self.effort = effort  # the most that a `knn` has needed, and what new rows get

    def layout(self) -> dict[str, Any]:
        cells = {"centres": self.centres.points, "edges": self.edges}
        return super().layout() | cells | self.effort._asdict()

    def query(self, rows: Array, k: int) -> Neighbors:
        if self.effort == EXACT:
            return super().query(rows, k)
        backend, xp = self.backend, self.backend.xp
        # Rows of one cell probe much the same cells, so they share their matrix products.
        order = xp.argsort(self.centres.query(rows, 1).positions[:, 0])
        picks = backend.to_host(order) if isinstance(rows, np.ndarray) else order

        def answer(part: slice) -> Neighbors:
            return self._probe(backend.asarray(rows[picks[part]]), None, k, self.effort)

        found = self._in_parts(len(rows), k, self._probe_size(len(rows), k, self.effort), answer)
        back = inverse(backend, order)
        return Neighbors(*(backend.take_rows(part, back) for part in found))

    def _knn(self, own: Array, k: int, effort: Effort) -> Neighbors:
        if effort == EXACT:
            return super()._knn(own, k, effort)

        def answer(part: slice) -> Neighbors:
            return self._probe(self.take(own[part]), own[part], k, effort)

        return self._in_parts(len(own), k, self._probe_size(len(own), k, effort), answer)

    def _probe_size(self, n_queries: int, k: int, effort: Effort) -> int:
        n_compared = effort.n_probes * self.size // self.centres.size
        return self._task_size(n_queries, k + effort.n_probes, n_compared)

    def _effort(self, k: int) -> Effort:
        """Find the least effort that reaches the target recall on a sample; note that recall."""
        backend, own = self.backend, self.sample(_RECALL_SAMPLE)
        truth = backend.to_host(self.knn(k, own).positions)
        apart = np.sqrt(backend.to_host(backend.distance_tile(self.take(own), self.centres.points)))
        order = np.argsort(apart, axis=1, kind="stable")
        remoteness = _remoteness(np.sort(apart, axis=1), np.diff(self.edges)[order])
        cells = np.searchsorted(self.edges, truth, "right") - 1
        turns = np.take_along_axis(np.argsort(order, axis=1), cells, axis=1)
        needed = np.take_along_axis(remoteness, turns, axis=1)
        for most in np.quantile(needed, np.linspace(TARGET_RECALL, 1, 51), method="higher"):
            recalls = np.sort((needed <= most).mean(axis=1))
            error = recalls.std() / math.sqrt(len(recalls))
            if recalls.mean() - _STANDARD_ERRORS * error >= TARGET_RECALL:
                break
        effort = Effort(int(turns[needed <= most].max()) + 1, float(most))
        self.recall = min(float(recalls.mean()), self.recall or 1.0)
        self.effort = Effort(
            max(self.effort.n_probes, effort.n_probes),
            max(self.effort.remoteness, effort.remoteness),
        )
        return effort

    def _probe(self, queries: Array, own: Array | None, k: int, effort: Effort) -> Neighbors:
        """Search each query's nearest cells, and all the points if those hold fewer than k."""
        backend, xp = self.backend, self.backend.xp
        apart, cells = self.centres._scan_all(queries, None, effort.n_probes)
        wanted = (
            _remoteness(apart, backend.asarray(np.diff(self.edges))[cells]) <= effort.remoteness
        )
        rows, cells = xp.nonzero(wanted)[0].astype(np.int32), cells[wanted]
        rows = rows[xp.argsort(cells, kind="stable")]
        offsets = backend.to_host(offsets_of(backend, tally(backend, cells, self.centres.size)))
        counts = np.diff(offsets)
        search = self._new_search(queries, own, k, math.inf, self._unfiltered())
        # The busiest cells are the queries' own. Taking them first tightens the bounds early.
        for cell in np.argsort(-counts)[: np.count_nonzero(counts)].tolist():
            start, stop = self.edges[cell : cell + 2].tolist()
            if start < stop:
                self._scan(search, rows[offsets[cell] : offsets[cell + 1]], start, stop)
        found = self._finish(search)
        short = xp.flatnonzero(found.positions[:, -1] < 0)
        if len(short):
            found.distances[short], found.positions[short] = self._scan_all(
                queries[short], search.own[short], k
            )
        return found
