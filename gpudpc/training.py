"""What a model keeps of its input: distinct points, their index, and the way back to rows."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gpudpc import memory, scaling
from gpudpc.backend import Array, Backend, on_device
from gpudpc.backend.runs import gather, tally
from gpudpc.backend.switch import open_backend
from gpudpc.index import Index, Neighbors
from gpudpc.index.build import MOST_TREE_COLUMNS, build_index, index_bytes, restore_index
from gpudpc.index.coordinates import CoordinateIndex
from gpudpc.progress import stage
from gpudpc.rows import check_finite
from gpudpc.scaling import Scaler

_ROW_BYTES = 56  # sorting the rows, and the fitted attributes that have one value for each

# Bounds a method's bytes for each point, given the numbers of points and of columns.
PointBytes = Callable[[int, int], int]


class Training(NamedTuple):
    """The link between rows and an index's points. Arrays of length n follow its positions."""

    weights: Array  # (n,) above 0
    first_rows: Array  # (n,) the first row with a weight that each point stands for
    row_points: Array  # each row's point: the nearest for a row of weight 0, or -1 if none
    weightless: Array  # the rows of weight 0
    weightless_distances: Array  # from each of those to its point
    originals: Array | None  # the input, where the points are not simply its rows
    dtype: str  # of the input


def pick_store(backend: Backend, n_points: int, d: int, point_bytes: int, held: int) -> Backend:
    """Return the backend, or the host if wide points would not fit the device beside `held`."""
    needed = n_points * point_bytes + held + memory.LEAST_SCRATCH
    if backend.xp is np or d <= MOST_TREE_COLUMNS or needed <= backend.memory:
        return backend
    store = open_backend("cpu")
    store.memory = min(store.memory, backend.memory)
    return store


def reopen_index(backend: Backend, layout: dict[str, Any], working_bytes: int) -> Index:
    """Restore an index, leaving room on the device for `working_bytes` beside each point."""
    store, points = backend, layout.get("points")
    if points is not None:
        (n, d), sketch_bytes = points.shape, 4 * len(layout.get("axes", [[]])[0])
        store = pick_store(backend, n, d, points[0].nbytes + sketch_bytes, n * working_bytes)
    return restore_index(backend, store, layout)


def index_rows(
    backend: Backend,
    X: Array,
    row_weights: Array | None,
    method_bytes: PointBytes,
    *,
    metric: str = "euclidean",
    scale: str | None = None,
    neighbors: str = "exact",
) -> tuple[Index, Training, Scaler]:
    """Scale checked rows, collapse the equal ones and index them, within the memory budget."""
    stage("sorting rows")
    n_rows, (d, dtype) = len(X), scaling.coordinate_shape(X, metric, scale)
    narrow, copy_bytes = d <= MOST_TREE_COLUMNS, d * np.dtype(dtype).itemsize
    what = f"A job on {n_rows:,} rows of {X.shape[1]} columns"

    def point_bytes(n: int) -> int:
        return n * (index_bytes(n, d, copy_bytes // d, neighbors) + method_bytes(n, d))

    row_bytes = n_rows * _ROW_BYTES + (0 if narrow else d * backend.column_bytes)
    store = backend
    if not on_device(X):
        store = pick_store(backend, n_rows, d, copy_bytes, row_bytes + point_bytes(n_rows))
    if store is backend:
        # The input is copied once as coordinates, and once more as it is if those differ.
        keeps_input = (metric != "euclidean" or scale is not None) and not isinstance(X, np.memmap)
        row_bytes += n_rows * copy_bytes + X.nbytes * (keeps_input or narrow)
    if row_bytes + memory.LEAST_SCRATCH > backend.memory:  # else duplicates may yet make it fit
        memory.reserve(backend, row_bytes + point_bytes(n_rows), what)

    source = store.asarray(X) if narrow else X
    check_finite(source)
    if row_weights is not None:
        row_weights = store.asarray(row_weights)
    kept = None if row_weights is None or bool(row_weights.all()) else row_weights > 0
    if kept is not None and on_device(kept) != on_device(source):
        kept = open_backend("gpu" if on_device(source) else "cpu").asarray(kept)
    scaler = scaling.fit_scaler(source, kept, metric, scale)
    rows = scaling.coordinates(store, scaler, source)
    by_id, row_ids, weights = collapse(store, *store.distinct_rows(rows), row_weights)
    if scale == "standard" and metric == "euclidean":
        scaler = scaling.standardise(store, scaler, rows, by_id, weights)
        scaling.coordinates(store, scaler, source, out=rows)
        by_id, row_ids, weights = collapse(store, *store.distinct_rows(rows), row_weights)
    weightless = store.xp.flatnonzero(row_weights == 0) if kept is not None else by_id[:0]
    strays = rows[weightless]
    memory.reserve(backend, row_bytes + point_bytes(len(by_id)) + strays.nbytes, what)

    stage("indexing")
    index = build_index(backend, store, rows, by_id, neighbors)
    del rows
    by_id, row_ids, weights, weightless = map(
        backend.asarray, (by_id, row_ids, weights, weightless)
    )
    originals = None
    if scaler.changes_values:
        originals = X if isinstance(X, np.memmap) else X.copy()
    training = Training(
        gather(backend, weights, index.ids),
        gather(backend, by_id, index.ids),
        gather(backend, index.by_id, row_ids),
        weightless.astype(np.int32),
        backend.xp.empty(0),
        originals,
        X.dtype.name,
    )
    if len(weightless):
        training = with_weightless(training, index.query(strays, 1))
    return index, training, scaler


def collapse(
    backend: Backend, first_rows: Array, groups: Array, row_weights: Array | None
) -> tuple[Array, Array, Array]:
    """Weigh groups of equal rows, and drop those that weigh nothing.

    Returns each point's first row that has a weight, each row's point (any point, for a dropped
    row), and each point's weight.
    """
    xp, n = backend.xp, len(first_rows)
    if row_weights is None:
        if n == len(groups):
            return first_rows, groups, xp.ones(n)
        is_copy = xp.ones(len(groups), np.bool_)  # counting only these spares most scattered writes
        is_copy[first_rows] = False
        return first_rows, groups, tally(backend, groups[is_copy], n) + 1.0
    # Adding from the lightest row up makes a sum independent of the order of the rows.
    order = xp.argsort(row_weights) if n < len(groups) else slice(None)
    weights = backend.segment_sum(row_weights[order], groups[order], n)
    rows = xp.flatnonzero(row_weights).astype(np.int32)
    first_rows = backend.segment_min(rows, groups[rows], n)
    kept = weights > 0
    ids = xp.maximum(xp.cumsum(kept, dtype=np.int32) - 1, 0)
    return first_rows[kept], ids[groups], weights[kept]


def with_weightless(training: Training, nearest: Neighbors) -> Training:
    """Attach the rows of weight 0 to their nearest points."""
    training.row_points[training.weightless] = nearest.positions[:, 0]
    return training._replace(weightless_distances=nearest.distances[:, 0].copy())


def peak_rows(index: Index, training: Training, peaks: Array) -> Array | None:
    """Return some points as the user gave them, or None for precomputed distances."""
    backend = index.backend
    if not isinstance(index, CoordinateIndex):
        return None
    if training.originals is None:
        return index.take(peaks).astype(training.dtype)
    rows = training.first_rows[peaks]
    return training.originals[rows if on_device(training.originals) else backend.to_host(rows)]
