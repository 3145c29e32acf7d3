"""Distances, nearest neighbours and the mutual-neighbour graph, as plain functions."""

from typing import Any

from scipy import sparse

from gpudpc import memory
from gpudpc.backend import Array, Backend, on_device
from gpudpc.backend.switch import open_backend
from gpudpc.checks import check_choice, check_count
from gpudpc.index import Neighbors
from gpudpc.index.build import NEIGHBORS
from gpudpc.methods.mutual_graph import mutual_graph
from gpudpc.methods.row_neighbors import row_neighbors
from gpudpc.rows import check_finite, check_rows, hand_back
from gpudpc.scaling import coordinates, fit_scaler
from gpudpc.training import index_rows

_NEIGHBOR_BYTES = 48


def distance_matrix(X: Any, Y: Any = None, *, backend: str = "auto") -> Array:
    """Return the float64 Euclidean distances from each row of X to each row of Y, by default X.

    A matrix that would not fit in memory is refused with the bytes that it needs.
    """
    engine = open_backend(backend)
    first = check_rows(X)
    second = first if Y is None else check_rows(Y, "Y")
    if first.shape[1] != second.shape[1]:
        raise ValueError(f"X has {first.shape[1]} columns, but Y has {second.shape[1]}.")
    what = f"A matrix of {len(first):,} x {len(second):,} distances"
    needed = 8 * (len(first) * len(second) + first.size + 2 * second.size)
    memory.require(engine, needed, what, "Use knn, or pass fewer rows at a time.")
    check_finite(first)
    check_finite(second, "Y")
    scaler = fit_scaler(first, None, "euclidean", None)._replace(dtype="float64")
    tile = engine.distance_tile(*(coordinates(engine, scaler, rows) for rows in (first, second)))
    return hand_back(engine, engine.xp.sqrt(tile, out=tile), on_device(X))


def knn(
    X: Any, n_neighbors: int, *, backend: str = "auto", neighbors: str = "exact"
) -> tuple[Array, Array]:
    """Return (distances, indices) of each row's nearest other rows, nearest first.

    Both have `min(n_neighbors, n_rows - 1)` columns. Equally near rows come in lexicographic
    order, and equal rows by row number. `neighbors` is as for the estimators.
    """
    engine = open_backend(backend)
    distances, indices = _knn(engine, X, n_neighbors, neighbors)
    return hand_back(engine, distances, on_device(X)), hand_back(engine, indices, on_device(X))


def mutual_neighbor_graph(
    X: Any, n_neighbors: int, *, backend: str = "auto", neighbors: str = "exact"
) -> Any:
    """Return a symmetric SciPy CSR matrix of the distances between mutual neighbours.

    Two rows are mutual neighbours if `knn` lists each for the other. An edge between equal rows is
    a stored zero.
    """
    engine = open_backend(backend)
    edges = mutual_graph(engine, _knn(engine, X, n_neighbors, neighbors))
    parts = tuple(map(engine.to_host, (edges.lengths, edges.targets, edges.offsets)))
    graph = sparse.csr_matrix(parts, shape=(len(edges.offsets) - 1,) * 2)
    graph.sort_indices()
    return graph


def _knn(backend: Backend, X: Any, n_neighbors: int, neighbors: str) -> Neighbors:
    check_count("n_neighbors", n_neighbors)
    check_choice("neighbors", neighbors, NEIGHBORS)
    rows = check_rows(X)
    k = min(int(n_neighbors), len(rows) - 1)
    memory.reserve(backend, len(rows) * k * _NEIGHBOR_BYTES, f"Listing {k} neighbours of each row")
    index, training, _ = index_rows(backend, rows, None, lambda n, d: 0, neighbors=neighbors)
    return row_neighbors(index, training.row_points, training.first_rows, training.weights, k)
