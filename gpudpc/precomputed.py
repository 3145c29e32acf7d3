"""Check precomputed distances, dense or sparse, and index them.

Row numbers are the ids here. Rows at distance 0 from each other are one point, which has the
distances of its first row in a matrix, and the edges of all its rows in a graph.
"""

from typing import Any

import numpy as np
from scipy import sparse

from gpudpc import memory
from gpudpc.backend import Array, Backend, on_device
from gpudpc.index import Index
from gpudpc.index.graph import GraphIndex
from gpudpc.index.matrix import MatrixIndex
from gpudpc.rows import check_finite, check_rows, to_numpy
from gpudpc.training import PointBytes, Training, collapse, with_weightless

_ROUNDING = 1e-3  # of the largest distance: what a float32 matrix product may leave as asymmetry
_ENTRY_BYTES = 48
_EDGE_BYTES = 96


def check_distances(X: Any, takes_graph: bool) -> Any:
    """Return finite distances that are not negative: a 2-D array, or a float64 COO matrix."""
    if sparse.issparse(X):
        if not takes_graph:
            raise TypeError(
                "A sparse graph lacks the distances that this method needs. Pass a dense matrix "
                "of distances, or use GraphDPC or NGMM."
            )
        if X.ndim != 2 or 0 in X.shape or X.dtype.kind not in "biuf":
            raise ValueError(f"Expected a matrix of real distances; got {X.shape} of {X.dtype}.")
        X = sparse.coo_array(X, dtype=np.float64)
        bad = np.flatnonzero(~((X.data >= 0) & (X.data < np.inf)))
        if not len(bad):
            return X
        row, column, value = X.row[bad[0]], X.col[bad[0]], X.data[bad[0]]
    else:
        X = check_rows(X)
        check_finite(X)
        if (value := float(X.min())) >= 0:
            return X
        row, column = divmod(int(X.argmin()), X.shape[1])
    raise ValueError(
        "Negative values in data, NaN and infinity cannot be precomputed distances: row "
        f"{row}, column {column} holds {value:g}."
    )


def index_distances(
    backend: Backend, X: Any, row_weights: Array | None, method_bytes: PointBytes
) -> tuple[Index, Training]:
    """Index checked distances."""
    xp, n = backend.xp, X.shape[0]
    if X.shape != (n, n):
        raise ValueError(f"metric='precomputed' takes a square matrix; got shape {X.shape}.")
    is_graph = sparse.issparse(X)
    dtype = np.float32 if np.can_cast(X.dtype, np.float32) else np.float64
    held = X.nnz * _EDGE_BYTES if is_graph else n * n * np.dtype(dtype).itemsize
    memory.reserve(backend, held + n * (method_bytes(n, n) + 128), f"A job on {n:,} rows")

    roots = _equal_in_graph(backend, X) if is_graph else _equal_in_matrix(backend, X)
    is_root = roots == xp.arange(n)
    groups = (xp.cumsum(is_root, dtype=np.int32) - 1)[roots]
    first_rows, row_points, weights = collapse(
        backend, xp.flatnonzero(is_root).astype(np.int32), groups, row_weights
    )
    weightless = xp.flatnonzero(row_weights == 0) if row_weights is not None else first_rows[:0]
    training = Training(
        weights, first_rows, row_points, weightless.astype(np.int32), xp.empty(0), None, "float64"
    )
    index = (
        _graph_index(backend, X, training)
        if is_graph
        else _matrix_index(backend, X, first_rows, dtype)
    )
    if len(weightless):
        rows = weightless if on_device(X) else backend.to_host(weightless)
        strays = X.tocsr()[rows].tocoo() if is_graph else X[rows]
        training = with_weightless(training, index.query(to_points(index, training, strays), 1))
    return index, training


def to_points(index: Index, training: Training, X: Any) -> Any:
    """Turn checked distances to the training rows into distances to the points."""
    if sparse.issparse(X) != isinstance(index, GraphIndex):
        kind = "dense" if sparse.issparse(X) else "sparse"
        raise TypeError(f"The model was fitted on {kind} distances, so new ones must be {kind}.")
    if not sparse.issparse(X):
        return X[:, training.first_rows if on_device(X) else to_numpy(training.first_rows)]
    return _shortest(X.row, _points_of_rows(training)[X.col], X.data, (X.shape[0], index.size))


def _points_of_rows(training: Training) -> np.ndarray:
    points = to_numpy(training.row_points).copy()
    points[to_numpy(training.weightless)] = -1
    return points


def _shortest(heads: Array, tails: Array, lengths: Array, shape: tuple[int, int]) -> Any:
    """Return the shortest edge of each pair as CSR, zeros too. An end of -1 drops an edge."""
    order = np.lexsort((lengths, tails, heads))
    order = order[(heads[order] >= 0) & (tails[order] >= 0)]
    order = order[np.diff(heads[order].astype(np.int64) * shape[1] + tails[order], prepend=-1) > 0]
    return sparse.csr_array((lengths[order], (heads[order], tails[order])), shape=shape)


def _equal_in_graph(backend: Backend, X: Any) -> Array:
    ends = (backend.asarray(end[X.data == 0], np.int32) for end in (X.row, X.col))
    return backend.components(X.shape[0], *ends)


def _graph_index(backend: Backend, X: Any, training: Training) -> GraphIndex:
    points, size = _points_of_rows(training), len(training.weights)
    heads, tails = points[X.row], points[X.col]
    graph = _shortest(heads, np.where(heads == tails, -1, tails), X.data, (size, size))
    if graph.nnz:
        edges = graph.tocoo()
        graph.data = np.maximum(edges.data, graph[edges.col, edges.row])
    return GraphIndex(backend, graph.indptr, graph.indices, graph.data)


def _equal_in_matrix(backend: Backend, X: Array) -> Array:
    """Check that a matrix can be one of distances, and find each row's first equal row."""
    xp, n = backend.xp, len(X)
    slack, step = _ROUNDING * float(X.max()), backend.batch_size(_ENTRY_BYTES * n)
    roots = rows = xp.arange(n, dtype=np.int32)
    for start in range(0, n, step):
        part = slice(start, start + step)
        tile, mirror = backend.asarray(X[part], np.float64), backend.asarray(X[:, part].T)
        own = rows[part, None] == rows
        wrong = xp.abs(xp.where(own, tile, tile - mirror)) > slack
        if bool(wrong.any()):
            row, column = divmod(int(wrong.argmax()), n)
            raise ValueError(
                "Precomputed distances must be symmetric with a diagonal of 0, unlike row "
                f"{start + row}, column {column}. Convert similarities to distances first."
            )
        heads, tails = xp.nonzero((tile == 0) & (mirror == 0))
        ends = ([rows, heads + start], [roots, tails])
        roots = backend.components(n, *(xp.concatenate(end).astype(np.int32) for end in ends))
    return roots


def _matrix_index(backend: Backend, X: Array, first_rows: Array, dtype: type) -> MatrixIndex:
    xp, n = backend.xp, len(first_rows)
    picks = first_rows if on_device(X) else backend.to_host(first_rows)
    matrix, step = xp.empty((n, n), dtype), backend.batch_size(_ENTRY_BYTES * len(X))
    for start in range(0, n, step):
        part = picks[start : start + step]
        tile, mirror = X[part][:, picks], X[:, part][picks].T
        matrix[start : start + step] = xp.maximum(backend.asarray(tile), backend.asarray(mirror))
    matrix[xp.arange(n), xp.arange(n)] = 0
    return MatrixIndex(backend, matrix)
