"""Pick and build the index that suits some points, or restore a saved one."""

from typing import Any

import numpy as np

from gpudpc.backend import Array, Backend
from gpudpc.index.base import Effort, Index
from gpudpc.index.cells import CellIndex
from gpudpc.index.coordinates import CoordinateIndex
from gpudpc.index.kmeans import find_cells
from gpudpc.index.matrix import MatrixIndex
from gpudpc.index.tiles import TileIndex
from gpudpc.index.tree import TreeIndex

MOST_TREE_COLUMNS = 12
NEIGHBORS = ("auto", "exact", "approximate")
# Pairs times columns, with a few more for the scan, that take about 3 s on two cores.
_SLOW_EXACT_SEARCH = 1.5e11
_SCAN_COLUMNS = 16


def build_index(
    backend: Backend, store: Backend, rows: Array, by_id: Array, neighbors: str
) -> CoordinateIndex:
    """Index the distinct points `rows[by_id]`. The index takes `rows` over, and reorders it.

    `rows` and `by_id` are arrays of `store`. A tree is faster than any approximate search, so few
    columns are always searched exactly.
    """
    xp, n, d = backend.xp, len(by_id), rows.shape[1]
    if d <= MOST_TREE_COLUMNS:
        points = backend.take_rows(rows, by_id)
        ids = backend.tree_order(points)
        return TreeIndex(backend, backend.take_rows(points, ids), ids)

    slow = n * n * (d + _SCAN_COLUMNS) > _SLOW_EXACT_SEARCH
    if neighbors == "exact" or (neighbors == "auto" and not slow):
        return TileIndex(backend, _reorder(store, rows, by_id), xp.arange(n, dtype=np.int32), store)

    unordered = TileIndex(backend, rows, xp.arange(len(rows), dtype=np.int32), store)
    centres, cells = find_cells(unordered, backend.asarray(by_id))
    cells = cells[backend.asarray(by_id)]
    ids = xp.argsort(cells, kind="stable").astype(np.int32)
    edges = xp.searchsorted(cells[ids], xp.arange(len(centres) + 1, dtype=np.int32))
    points = _reorder(store, rows, by_id[store.asarray(ids)])
    return CellIndex(backend, points, ids, centres, edges, store=store)


def _reorder(store: Backend, rows: Array, picks: Array) -> Array:
    """Return `rows[picks]`; where a second copy would be large, in the memory of `rows`."""
    step = store.batch_size(len(picks) * rows.itemsize)
    if step >= rows.shape[1]:
        return store.take_rows(rows, picks)
    step = max(step, -(-rows.shape[1] // 8))
    for start in range(0, rows.shape[1], step):
        columns = rows[:, start : start + step]
        columns[: len(picks)] = store.take_rows(columns, picks)
    return rows[: len(picks)]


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
    centres = backend.asarray(layout["centres"])
    effort = Effort(*(layout[name] for name in Effort._fields))
    return CellIndex(backend, points, ids, centres, layout["edges"], effort, store)
