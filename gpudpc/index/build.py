"""Pick and build the index that suits some points, or restore a saved one."""

from typing import Any

import numpy as np

from gpudpc.backend import Array, Backend
from gpudpc.index.base import Effort, Index
from gpudpc.index.cells import CellIndex, Cells
from gpudpc.index.coordinates import CoordinateIndex
from gpudpc.index.kmeans import find_centres, nearest_cells, training_ids
from gpudpc.index.matrix import MatrixIndex
from gpudpc.index.sketch import Projection, fit_projection, most_width, project
from gpudpc.index.tiles import TileIndex, flat_index
from gpudpc.index.tree import TreeIndex

MOST_TREE_COLUMNS = 12
NEIGHBORS = ("auto", "exact", "approximate")
# Pairs times columns, with a few more for the scan, that take about half a second on two cores.
_SLOW_EXACT_SEARCH = 1.5e11
_SCAN_COLUMNS = 16
_TREE_VALUE_BYTES = 32  # for each coordinate: its copies in id order, in the tree, and as a query


def build_index(
    backend: Backend, store: Backend, rows: Array, by_id: Array, neighbors: str
) -> CoordinateIndex:
    """Index the distinct points `rows[by_id]`. The index takes `rows` over, and reorders it.

    `rows` and `by_id` are arrays of `store`. A tree is faster than any approximate search, so few
    columns are always searched exactly.
    """
    n, d = len(by_id), rows.shape[1]
    if d <= MOST_TREE_COLUMNS:
        points = backend.take_rows(rows, by_id)
        ids = backend.tree_order(points)
        return TreeIndex(backend, backend.take_rows(points, ids), ids)
    if not _is_approximate(n, d, neighbors):
        return flat_index(backend, store.keep_rows(rows, by_id), store)
    return _cell_index(backend, store, rows, by_id)


def index_bytes(n_points: int, d: int, itemsize: int, neighbors: str) -> int:
    """Bound the memory for each point that an index takes beside one copy of the rows."""
    if d <= MOST_TREE_COLUMNS:
        return (d + 1) * _TREE_VALUE_BYTES
    width = most_width(n_points, d) if _is_approximate(n_points, d, neighbors) else 0
    return d * itemsize // 8 + 4 * width + 32  # the eighth is for `keep_rows` and the sample


def _is_approximate(n: int, d: int, neighbors: str) -> bool:
    slow = n * n * (d + _SCAN_COLUMNS) > _SLOW_EXACT_SEARCH
    return neighbors == "approximate" or (neighbors == "auto" and slow)


def _cell_index(backend: Backend, store: Backend, rows: Array, by_id: Array) -> CellIndex:
    xp, n, sketches = backend.xp, len(by_id), rows
    sample = backend.asarray(store.take_rows(rows, by_id[store.asarray(training_ids(n))]))
    if projection := fit_projection(flat_index(backend, sample), n):
        sample, sketches = project(backend, projection, sample), project(store, projection, rows)
    centres = find_centres(backend, sample, n)
    del sample
    cells = nearest_cells(backend, centres, sketches)[backend.asarray(by_id)]
    ids = xp.argsort(cells, kind="stable").astype(np.int32)
    edges = xp.searchsorted(cells[ids], xp.arange(len(centres) + 1, dtype=np.int32))
    picks, drawn = by_id[store.asarray(ids)], Cells(centres, backend.to_host(edges), projection)
    index = CellIndex(backend, store.keep_rows(rows, picks), ids, store, drawn)
    if projection:
        index.sketches = TileIndex(backend, store.keep_rows(sketches, picks), ids, store)
    return index


def restore_index(backend: Backend, store: Backend, layout: dict[str, Any]) -> Index:
    """Make an index from its `layout()`, with the same positions, on any backend."""
    if "matrix" in layout:
        return MatrixIndex(backend, backend.asarray(layout["matrix"]))
    if "offsets" in layout:
        from gpudpc.index.graph import GraphIndex

        return GraphIndex(backend, **layout)
    points, ids = store.asarray(layout["points"]), backend.asarray(layout["ids"])
    if points.shape[1] <= MOST_TREE_COLUMNS:
        return TreeIndex(backend, points, ids)
    if "centres" not in layout:
        return TileIndex(backend, points, ids, store)
    projection = Projection(*(layout[n] for n in Projection._fields)) if "axes" in layout else None
    cells = Cells(backend.asarray(layout["centres"]), layout["edges"], projection)
    effort = Effort(**{name: layout[name] for name in Effort._fields if name in layout})
    return CellIndex(backend, points, ids, store, cells, effort)
