"""The approximate index for many dimensions: a query meets only the cells nearest to it.

Where the points have sketches, the cells are drawn among those. A query then takes a shortlist
from the sketches in its cells, and only the shortlist is measured in full. Each of these steps is
exact on what it is given, so the result is a function of the points alone.
"""

import math
from collections.abc import Callable
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from gpudpc.backend import Array, Backend, on_device
from gpudpc.backend.runs import inverse, offsets_of, tally
from gpudpc.index.base import EXACT, Effort, Neighbors
from gpudpc.index.effort import among, fit_probes, fit_shortlist, most_spares, remoteness
from gpudpc.index.kmeans import nearest_cells
from gpudpc.index.sketch import Projection, project
from gpudpc.index.tiles import TileIndex, flat_index

_RECALL_SAMPLE = 512


class Cells(NamedTuple):
    """Cell c is the positions `edges[c]:edges[c + 1]`."""

    centres: Array  # among the sketches, if there is a projection
    edges: np.ndarray
    projection: Projection | None


class CellIndex(TileIndex):
    """Points sorted by cell."""

    def __init__(
        self,
        backend: Backend,
        points: Array,
        ids: Array,
        store: Backend,
        cells: Cells,
        effort: Effort = EXACT,
    ) -> None:
        super().__init__(backend, points, ids, store)
        self.centres, self.edges, self.projection = flat_index(backend, cells.centres), *cells[1:]
        self.effort = effort  # that of the `knn` with the most probes, which new rows get

    @cached_property
    def sketches(self) -> TileIndex:
        """The points' sketches, or the points themselves if they have none."""
        return TileIndex(self.backend, self._sketch(self.store, self.points), self.ids, self.store)

    def layout(self) -> dict[str, Any]:
        cells = {"centres": self.centres.points, "edges": self.edges}
        projection = self.projection._asdict() if self.projection else {}
        return super().layout() | cells | projection | self.effort._asdict()

    def query(self, rows: Array, k: int) -> Neighbors:
        if self.effort == EXACT:
            return super().query(rows, k)
        backend = self.backend
        holder = backend if on_device(rows) else self.store
        sketches = self._sketch(holder, rows)
        # Rows of one cell probe much the same cells, so they share their matrix products.
        order = backend.xp.argsort(nearest_cells(backend, self.centres.points, sketches))
        picks = holder.asarray(order)

        def answer(part: slice) -> Neighbors:
            queries, sketched = (backend.asarray(of[picks[part]]) for of in (rows, sketches))
            return self._probe(queries, sketched, None, k, self.effort)

        found = self._in_parts(len(rows), k, self._probe_size(len(rows), k, self.effort), answer)
        back = inverse(backend, order)
        return Neighbors(*(backend.take_rows(part, back) for part in found))

    def _sketch(self, holder: Backend, rows: Array) -> Array:
        return project(holder, self.projection, rows) if self.projection else rows

    def _knn(self, own: Array, k: int, effort: Effort) -> Neighbors:
        if effort == EXACT:
            return super()._knn(own, k, effort)

        def answer(part: slice) -> Neighbors:
            queries = self.take(own[part])
            sketches = self.sketches.take(own[part]) if self.projection else queries
            return self._probe(queries, sketches, own[part], k, effort)

        return self._in_parts(len(own), k, self._probe_size(len(own), k, effort), answer)

    def _probe_size(self, n_queries: int, k: int, effort: Effort) -> int:
        share = self.sketches.points.shape[1] / self.points.shape[1] if effort.spares else 1
        n_compared = int(share * effort.n_probes * self.size / self.centres.size)
        return self._task_size(n_queries, k + effort.spares + effort.n_probes, n_compared)

    def _effort(self, k: int) -> tuple[Effort, Callable[[Neighbors], None]]:
        """Find the least effort that reaches the target recall on a sample."""
        backend, own = self.backend, self.sample(_RECALL_SAMPLE)

        def on_host(found: Neighbors) -> Neighbors:
            return Neighbors(*map(backend.to_host, found))

        truth = on_host(self.knn(k, own))
        spares, trust, lost = 0, 0.0, np.zeros(truth.positions.shape, bool)
        if self.projection:
            sketched = self.sketches.knn(min(k + most_spares(k), self.size - 1), own)
            spares, trust, lost = fit_shortlist(truth, on_host(sketched))
        apart = self.sketches.distances_to(self.centres, own, self.centres.positions())
        probes = fit_probes(backend.to_host(apart), self.edges, truth.positions, lost)
        effort = Effort(*probes, spares, trust)
        self.effort = max(self.effort, effort)

        def finish(found: Neighbors) -> None:
            hits = among(truth.positions, backend.to_host(found.positions[own]))
            self.recall = min(float(hits.mean()), self.recall or 1.0)
            del self.sketches  # a method's peak memory comes later, and new rows may never come

        return effort, finish

    def _probe(
        self, queries: Array, sketches: Array, own: Array | None, k: int, effort: Effort
    ) -> Neighbors:
        """Search each query's nearest cells, and all the points if those hold fewer than k."""
        backend, xp = self.backend, self.backend.xp
        own = xp.full(len(queries), -1, np.int32) if own is None else own
        apart, cells = self.centres._scan_all(sketches, None, effort.n_probes)
        sizes = backend.asarray(np.diff(self.edges))[cells]
        cells[remoteness(apart, sizes) > effort.remoteness] = -1
        if effort.spares:
            shortlist = self._scan_cells(self.sketches, sketches, own, k + effort.spares, cells)
            found = self._rerank(queries, shortlist.positions, k)
            last = shortlist.distances[:, -1]
            if len(unsure := xp.flatnonzero(last < effort.trust * found.distances[:, -1])):
                again = self._scan_cells(self, queries[unsure], own[unsure], k, cells[unsure])
                found.distances[unsure], found.positions[unsure] = again
        else:
            found = self._scan_cells(self, queries, own, k, cells)
        if len(short := xp.flatnonzero(found.positions[:, -1] < 0)):
            again = self._scan_all(queries[short], own[short], k)
            found.distances[short], found.positions[short] = again
        return found

    def _scan_cells(
        self, points: TileIndex, queries: Array, own: Array, k: int, cells: Array
    ) -> Neighbors:
        """Search the points or the sketches in each query's row of `cells`, where -1 is none."""
        backend, xp = self.backend, self.backend.xp
        search = self._new_search(queries, own, k, math.inf, self._unfiltered())
        # After its nearest cell, a query's bound lets few points of the others through.
        for turn in (cells[:, :1], cells[:, 1:]):
            rows, visited = xp.nonzero(turn >= 0)[0].astype(np.int32), turn[turn >= 0]
            rows = rows[xp.argsort(visited)]
            counts = tally(backend, visited, self.centres.size)
            offsets = backend.to_host(offsets_of(backend, counts))
            for cell in np.flatnonzero(np.diff(offsets) * np.diff(self.edges)).tolist():
                visitors = rows[offsets[cell] : offsets[cell + 1]]
                points._scan(search, visitors, *self.edges[cell : cell + 2].tolist())
        return self._finish(search)

    def _rerank(self, queries: Array, shortlist: Array, k: int) -> Neighbors:
        backend, store = self.backend, self.store
        arguments = (store.asarray(queries), self.points, store.asarray(shortlist), self._ties)
        squared, positions = map(backend.asarray, store.rerank(*arguments, k))
        return Neighbors(backend.xp.sqrt(squared, out=squared), positions)

    @cached_property
    def _ties(self) -> Array:
        return self.store.asarray(self.ids)
