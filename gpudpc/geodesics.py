"""Shortest-path lengths on a graph, as a plain function."""

import math
from numbers import Real
from typing import Any

import numpy as np
from scipy import sparse

from gpudpc import memory
from gpudpc.backend import Array
from gpudpc.backend.paths import ENGINES, Graph
from gpudpc.backend.switch import open_backend
from gpudpc.checks import check_choice
from gpudpc.rows import hand_back, to_numpy

_EDGE_BYTES = 32
_POINT_BYTES = 96


def geodesic_distances(
    graph: Any,
    sources: Any = None,
    limit: float | None = None,
    geodesics: str = "auto",
    *,
    backend: str = "auto",
) -> Array:
    """Return the lengths of the shortest paths from each source to every point.

    Parameters
    ----------
    graph : SciPy sparse matrix of shape (n, n)
        Entry (i, j) is the length of the edge from i to j, as from `mutual_neighbor_graph`. A
        stored zero is an edge. Edges are directed, so an undirected graph lists both directions.
    sources : sequence of int, optional
        The points to start from; by default all.
    limit : float, optional
        A longer path counts as none.
    geodesics : "auto", "native" or "cugraph"
        The engine. "cugraph" needs the GPU backend and pylibcugraph.

    Returns
    -------
    NumPy float64 array of shape (len(sources), n), infinite where there is no path. One that would
    not fit in memory is refused with the bytes that it needs.
    """
    check_choice("geodesics", geodesics, ENGINES)
    matrix, limit = _check_graph(graph), _check_limit(limit)
    n = matrix.shape[0]
    starts = np.arange(n) if sources is None else _check_sources(sources, n)
    engine = open_backend(backend)
    paths = engine.paths.engine(geodesics)
    held = 8 * len(starts) * n + _EDGE_BYTES * matrix.nnz + _POINT_BYTES * n
    what = f"A matrix of {len(starts):,} x {n:,} path lengths"
    memory.require(engine, held, what, "Pass fewer sources at a time.")
    engine.memory -= held

    edges = Graph(
        engine.asarray(matrix.indptr, np.int64),
        engine.asarray(matrix.indices, np.int32),
        engine.asarray(matrix.data, np.float64),
    )
    return hand_back(engine, paths.distances(edges, engine.asarray(starts, np.int32), limit), False)


def _check_graph(graph: Any) -> Any:
    if not sparse.issparse(graph):
        raise TypeError(
            "graph must be a SciPy sparse matrix of edge lengths, as from mutual_neighbor_graph; "
            f"got {type(graph).__name__}."
        )
    if graph.ndim != 2 or graph.shape[0] != graph.shape[1] or not 0 < graph.shape[0] < 2**31:
        raise ValueError(f"graph must be square, with 1 to 2^31 - 1 rows; got shape {graph.shape}.")
    if graph.dtype.kind not in "biuf":
        raise ValueError(f"graph must hold real numbers; got {graph.dtype}.")
    matrix = sparse.csr_array(graph, dtype=np.float64, copy=True)
    matrix.check_format()
    matrix.sum_duplicates()
    if len(bad := np.flatnonzero(~(np.isfinite(matrix.data) & (matrix.data >= 0)))):
        row = np.searchsorted(matrix.indptr, bad[0], "right") - 1
        raise ValueError(
            f"Edge lengths must be finite and not negative, but graph holds {matrix.data[bad[0]]} "
            f"in row {row}, column {matrix.indices[bad[0]]} ({len(bad):,} such in all)."
        )
    return matrix


def _check_limit(limit: Any) -> float:
    if limit is None:
        return math.inf
    if isinstance(limit, bool) or not isinstance(limit, Real) or not float(limit) >= 0:
        raise ValueError(f"limit must be None, or a number of 0 or more; got {limit!r}.")
    return float(limit)


def _check_sources(sources: Any, n: int) -> np.ndarray:
    starts = np.atleast_1d(to_numpy(sources))
    if starts.ndim != 1 or (len(starts) and starts.dtype.kind not in "iu"):
        raise ValueError(
            f"sources must be a list of row numbers; got {starts.dtype} of shape {starts.shape}."
        )
    if len(bad := starts[(starts < 0) | (starts >= n)]):
        raise ValueError(f"sources holds {bad[0]}, which is not in 0..{n - 1}.")
    return starts
