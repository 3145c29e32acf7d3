"""The public functions, against a full matrix of distances."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

import gpudpc
from bench.workloads import embeddings


def plain_knn(X, k):
    """Sort by distance, then by the rows' lexicographic order, then by row number."""
    squared = cdist(X, X, "sqeuclidean")
    np.fill_diagonal(squared, np.inf)
    by_value = np.lexsort(X.T[::-1])
    indices = by_value[np.argsort(squared[:, by_value], axis=1, kind="stable")[:, :k]]
    return np.sqrt(np.take_along_axis(squared, indices, axis=1)), indices


def sample(kind, d):
    rng = np.random.default_rng(d)
    X = rng.normal(size=(300, d))
    if kind == "duplicates":
        return X.round()[rng.geometric(0.03, 300) % 300]
    if kind == "outlier":
        X[7] *= 1e25
    return X * {"tiny": 1e-30, "huge": 1e30}.get(kind, 1) + {"offset": 1e12}.get(kind, 0)


@pytest.mark.parametrize("kind", ["plain", "duplicates", "outlier", "tiny", "huge", "offset"])
@pytest.mark.parametrize("d", [1, 2, 8, 40])
def test_knn_is_exact(backend_name, kind, d):
    X = sample(kind, d)
    for found, expected in zip(
        gpudpc.knn(X, 7, backend=backend_name), plain_knn(X, 7), strict=True
    ):
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize("n", [1, 2, 17, 70])
@pytest.mark.parametrize("distinct", [1, 3, 70])
def test_knn_shrinks_to_fit(backend_name, n, distinct):
    X = np.random.default_rng(n).normal(size=(distinct, 2))[np.arange(n) % distinct]
    indices = gpudpc.knn(X, 100, backend=backend_name)[1]
    np.testing.assert_array_equal(indices, plain_knn(X, n - 1)[1])


def test_approximate_knn_holds_its_recall_in_any_row_order():
    X = embeddings(4000, 32, seed=3)[0]
    exact, found = gpudpc.knn(X, 10)[1], gpudpc.knn(X, 10, neighbors="approximate")[1]
    assert 0.95 <= (exact[:, :, None] == found[:, None, :]).any(axis=2).mean() < 1
    order = np.random.default_rng(0).permutation(len(X))
    shuffled = gpudpc.knn(X[order], 10, neighbors="approximate")[1]
    np.testing.assert_array_equal(order[shuffled], found[order])


def test_approximate_knn_fills_every_slot_when_cells_are_small(backend_name):
    X = np.random.default_rng(1).normal(size=(90, 20))
    X[:4] += 100
    distances, indices = gpudpc.knn(X, 30, backend=backend_name, neighbors="approximate")
    np.testing.assert_array_equal(distances, np.take_along_axis(cdist(X, X), indices, axis=1))
    assert all(len({*row, i}) == 31 for i, row in enumerate(indices.tolist()))


@pytest.mark.parametrize("kind", ["plain", "duplicates"])
def test_mutual_neighbor_graph(backend_name, kind):
    X = sample(kind, 3)
    listed = np.zeros((len(X), len(X)), bool)
    np.put_along_axis(listed, plain_knn(X, 5)[1], True, axis=1)
    graph = gpudpc.mutual_neighbor_graph(X, 5, backend=backend_name).tocoo()
    np.testing.assert_array_equal([graph.row, graph.col], np.nonzero(listed & listed.T))
    np.testing.assert_array_equal(graph.data, cdist(X, X)[graph.row, graph.col])


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int64])
def test_distance_matrix(backend_name, dtype):
    X = (sample("plain", 19) * 100 + 4e5).astype(dtype)
    found = gpudpc.distance_matrix(X[:40], X[9:], backend=backend_name)
    np.testing.assert_array_equal(found, cdist(X[:40], X[9:]))
    np.testing.assert_array_equal(gpudpc.distance_matrix(X, backend=backend_name), cdist(X, X))


def test_timestamps_keep_their_last_digit():
    X = np.array([[0], [1], [5]]) + 1_700_000_000_000_000_000
    np.testing.assert_array_equal(gpudpc.distance_matrix(X)[0], [0, 1, 5])
    np.testing.assert_array_equal(gpudpc.knn(X, 1)[0].ravel(), [1, 1, 4])


def test_a_matrix_too_large_is_refused_with_its_size():
    with pytest.raises(MemoryError, match=r"needs 72,000,\d+,\d+,\d+ bytes"):
        gpudpc.distance_matrix(np.zeros((3_000_000, 1)))


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: gpudpc.knn([[0.0], [np.nan]], 1), "row 1, column 0"),
        (lambda: gpudpc.knn([[0.0], [1.0]], 0), "n_neighbors"),
        (lambda: gpudpc.knn(np.empty((0, 2)), 1), "empty"),
        (lambda: gpudpc.knn([[0.0], [1e200]], 1), "too large"),
        (lambda: gpudpc.knn([[0.0], [1e-200]], 1), "too small"),
        (lambda: gpudpc.distance_matrix([[0.0]], [[0.0, 1.0]]), "columns"),
        (lambda: gpudpc.distance_matrix([[0.0]], [[np.inf]]), "Y holds"),
        (lambda: gpudpc.distance_matrix([[0.0]], backend="tpu"), "'auto', 'cpu', 'gpu'"),
    ],
)
def test_bad_input_names_its_cause(call, cause):
    with pytest.raises(ValueError, match=cause):
        call()
