"""The Paths protocol from cuGraph's single-source search, many searches to a call.

A call takes one source, so each search gets a copy of the graph, and an extra vertex leads to the
sources of all the copies at no cost. Each call costs time in all of its edges, however near the
targets are.
"""

import importlib
from collections.abc import Iterator

import cupy
import numpy as np

from gpudpc.backend.core import Array, Backend
from gpudpc.backend.means import mean_cost
from gpudpc.backend.paths import Graph, Groups, Paths, Sweeps
from gpudpc.backend.runs import owners_of, spans
from gpudpc.cuda.probe import find_cugraph_problem

_EDGE_BYTES = 64  # in each copy: our lists, cuGraph's own while it builds, and its stored graph
_POINT_BYTES = 192  # in each copy: cuGraph's results and tables, and the work on a row
_MOST_IDS = 2**31 - 4  # cuGraph counts vertices and edges in the type of the ids
# The search advances by a multiple of the mean length, and never ends if that is 0. One edge that
# no search can reach keeps it positive.
_IDLE_LENGTH = 1e-200


class CugraphPaths:
    """Every result is read from rows of distances to all points, in tiles that fit the budget."""

    def __init__(self, backend: Backend) -> None:
        if (problem := find_cugraph_problem()) is not None:
            raise RuntimeError(f"The cuGraph engine is not usable: {problem}")
        self._backend = backend
        self._library = importlib.import_module("pylibcugraph")

    def engine(self, name: str) -> Paths:
        return self._backend.paths.engine(name)

    def distances(self, graph: Graph, sources: Array, limit: float) -> Array:
        out = cupy.empty((len(sources), len(graph.offsets) - 1))
        for part in self._tiles(graph, len(sources)):
            out[part] = self._from_points(graph, sources[part], limit)
        return out

    def nearest(self, graph: Graph, sources: Array) -> Array:
        return self._search(graph, 1, cupy.zeros(len(sources), np.int32), sources, np.inf)[0]

    def density(self, graph: Graph) -> Array:
        backend, n = self._backend, len(graph.offsets) - 1
        degrees = (graph.offsets[1:] - graph.offsets[:-1]).astype(np.float64)
        totals = backend.segment_sum(graph.lengths, owners_of(backend, graph.offsets), n)
        limit = 2 * float(graph.lengths.max()) if len(graph.lengths) else 0.0
        out = cupy.empty(n)
        for part in self._tiles(graph, n):
            points = cupy.arange(part.start, part.stop, dtype=np.int32)
            g, degree = self._from_points(graph, points, limit), degrees[part]
            rows, first = self._neighbors(graph, points)
            via, second = self._neighbors(graph, first)
            is_second = cupy.zeros(g.shape, bool)
            is_second[rows[via], second] = True
            is_second[rows, first] = is_second[points - part.start, points] = False

            near = g[rows, first]
            alpha = cupy.exp(-near * degree[rows] / totals[part][rows]) + 1
            terms = cupy.where(near > 0, cupy.exp(-near * near * alpha / degree[rows]), 1.0)
            inner = backend.segment_sum(terms, rows, len(points))
            rows, second = cupy.nonzero(is_second)
            terms = cupy.exp(-cupy.square(g[rows, second]))
            outer = backend.segment_sum(terms, rows.astype(np.int32), len(points))
            out[part] = inner + outer / (cupy.exp(-degree * degree) + degree)
        return out

    def nearest_lower(self, graph: Graph, sources: Array, keys: Array) -> Array:
        out = cupy.empty(len(sources))
        for part in self._tiles(graph, len(sources)):
            g = self._from_points(graph, sources[part], np.inf)
            out[part] = cupy.where(keys < keys[sources[part]][:, None], g, np.inf).min(axis=1)
        return out

    def close_groups(
        self, graph: Graph, groups: Groups, radii: Array, reach: Array
    ) -> Iterator[tuple[Array, Array, Array]]:
        m, limit = len(radii), max(float(radii.max()), float(reach.max()))
        for part in self._tiles(graph, m):
            ends = groups.offsets[part.start : part.stop + 1]
            g = self._from_members(graph, groups, ends[:-1], ends[1:], limit)
            radius = cupy.maximum(radii[part], cupy.where(g <= reach, reach, 0.0).max(axis=1))
            cells = cupy.arange(len(g), dtype=np.int32)[:, None] * m + groups.labels
            gaps = self._backend.segment_min(g.reshape(-1), cells.reshape(-1), len(g) * m)
            gaps = gaps.reshape(len(g), m)
            own = cupy.arange(part.start, part.stop, dtype=np.int32)
            close = (gaps <= radius[:, None]) & (own[:, None] != cupy.arange(m))
            rows, seconds = cupy.nonzero(close)
            yield own[rows], seconds.astype(np.int32), gaps[rows, seconds]

    def costs(self, graph: Graph, groups: Groups, sweeps: Sweeps) -> Array:
        backend, results = self._backend, [cupy.empty(0)]
        for part in self._tiles(graph, len(sweeps.begin)):
            radius, first = sweeps.radius[part], sweeps.first[part]
            limit = float(radius.max())
            g = self._from_members(graph, groups, sweeps.begin[part], sweeps.end[part], limit)
            ends = sweeps.offsets[part.start : part.stop + 1]
            rows, slots = spans(backend, first, first + ends[1:] - ends[:-1])
            goals = sweeps.goals[slots]
            result, places = spans(backend, groups.offsets[goals], groups.offsets[goals + 1])
            g = cupy.minimum(g[rows[result], groups.members[places]], radius[rows[result]])
            results.append(mean_cost(backend, g * g, groups.shares[places], result, len(goals)))
        return cupy.concatenate(results)

    def _tiles(self, graph: Graph, n_searches: int) -> list[slice]:
        n, n_edges = len(graph.offsets) - 1, len(graph.targets)
        if n + n_edges > _MOST_IDS:
            raise ValueError(f'cuGraph cannot take {n_edges:,} edges. Pass geodesics="native".')
        # The caller's own work takes the other half of the budget.
        fits = self._backend.batch_size(2 * (_EDGE_BYTES * n_edges + _POINT_BYTES * n))
        step = min(fits, _MOST_IDS // (n + n_edges))
        return [slice(at, min(at + step, n_searches)) for at in range(0, n_searches, step)]

    def _neighbors(self, graph: Graph, points: Array) -> tuple[Array, Array]:
        """List (place in `points`, neighbour) for every edge of the points."""
        places, edges = spans(self._backend, graph.offsets[points], graph.offsets[points + 1])
        return places, graph.targets[edges]

    def _from_points(self, graph: Graph, points: Array, limit: float) -> Array:
        rows = cupy.arange(len(points), dtype=np.int32)
        return self._search(graph, len(points), rows, points, limit)

    def _from_members(
        self, graph: Graph, groups: Groups, begin: Array, end: Array, limit: float
    ) -> Array:
        rows, places = spans(self._backend, begin, end)
        return self._search(graph, len(begin), rows, groups.members[places], limit)

    def _search(self, graph: Graph, n_rows: int, rows: Array, points: Array, limit: float) -> Array:
        """Return the distances from the nearest of each row's points, where at most `limit`."""
        library, n = self._library, len(graph.offsets) - 1
        root = n_rows * n
        shifts = cupy.arange(n_rows, dtype=np.int32)[:, None] * n
        heads = cupy.concatenate(
            [
                (shifts + owners_of(self._backend, graph.offsets)).reshape(-1),
                cupy.full(len(points), root, np.int32),
                cupy.full(1, root + 1, np.int32),
            ]
        )
        tails = cupy.concatenate(
            [(shifts + graph.targets).reshape(-1), rows * n + points, cupy.full(1, root, np.int32)]
        )
        lengths = cupy.concatenate(
            [cupy.tile(graph.lengths, n_rows), cupy.zeros(len(points)), cupy.full(1, _IDLE_LENGTH)]
        )
        vertices = cupy.arange(root + 2, dtype=np.int32)
        # cuGraph has a memory pool and a stream of its own.
        cupy.get_default_memory_pool().free_all_blocks()
        cupy.cuda.runtime.deviceSynchronize()
        handle = library.ResourceHandle()
        copies = library.SGGraph(
            handle,
            library.GraphProperties(is_symmetric=False, is_multigraph=False),
            heads,
            tails,
            weight_array=lengths,
            store_transposed=False,
            renumber=False,
            vertices_array=vertices,
        )
        cutoff = float(np.nextafter(limit, np.inf))  # cuGraph drops a path of just that length
        vertices, found, _ = library.sssp(handle, copies, root, cutoff, True, False)
        cupy.cuda.runtime.deviceSynchronize()
        out = cupy.empty(root + 2)
        out[vertices] = cupy.where(found < np.finfo(np.float64).max, found, np.inf)
        return out[:root].reshape(n_rows, n)
