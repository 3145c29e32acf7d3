"""Precomputed distances give what the coordinates give."""

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score, pairwise_distances
from sklearn.neighbors import NearestNeighbors, kneighbors_graph

import gpudpc

X, y = make_blobs(240, centers=[[0, 0], [14, 0], [0, 14]], random_state=3)
NEW = X[:30] + 0.05


def estimator(method, **parameters):
    count = {} if method == "DCMDPC" else {"n_clusters": 3}
    return getattr(gpudpc, method)(scale=None, **count, **parameters)


@pytest.mark.parametrize("method", ["GraphDPC", "NGMM", "DPC", "FCDPC", "DCMDPC"])
def test_a_matrix_with_equal_and_weightless_rows(backend_name, method):
    rows = np.concatenate([X, X[:20]])
    rows = rows[np.lexsort(rows.T[::-1])]  # so that row numbers and ids break ties alike
    weights = np.random.default_rng(0).choice([0, 1, 1, 1, 2], len(rows))
    plain = estimator(method).fit(rows, sample_weight=weights)
    model = estimator(method, metric="precomputed", backend=backend_name)
    model.fit(cdist(rows, rows), sample_weight=weights)
    np.testing.assert_array_equal(model.labels_, plain.labels_)
    np.testing.assert_array_equal(model.predict(cdist(NEW, rows)), plain.predict(NEW))


def test_rounding_may_leave_a_matrix_not_quite_symmetric():
    distances = pairwise_distances(X) * np.random.default_rng(0).normal(1, 1e-7, (240, 240))
    assert adjusted_rand_score(y, gpudpc.NGMM(3, metric="precomputed").fit_predict(distances)) == 1


@pytest.mark.parametrize("method", ["GraphDPC", "NGMM"])
@pytest.mark.parametrize(("k", "own"), [(10, False), (11, True), (8, False), (25, False)])
def test_a_sparse_graph(backend_name, method, k, own, tmp_path):
    graph = kneighbors_graph(X, k, mode="distance", include_self=own)
    model = estimator(method, metric="precomputed", backend=backend_name).fit(graph)
    assert adjusted_rand_score(y, model.labels_) > 0.95
    model.save(tmp_path / "model.npz")
    new = NearestNeighbors(n_neighbors=4).fit(X).kneighbors_graph(NEW, mode="distance")
    loaded = gpudpc.load(tmp_path / "model.npz")
    np.testing.assert_array_equal(loaded.predict(new), model.labels_[new.indices[::4]])
    np.testing.assert_array_equal(loaded.predict_proba(new).argmax(axis=1), loaded.predict(new))
    assert loaded.predict(sparse.csr_array((1, len(X)))) == [-1]


@pytest.mark.parametrize("method", ["GraphDPC", "NGMM"])
def test_rows_at_distance_zero_in_a_graph_share_a_label(method):
    rows = np.concatenate([X, X[:15]])
    graph = kneighbors_graph(rows, 12, mode="distance")
    model = estimator(method, metric="precomputed").fit(graph)
    np.testing.assert_array_equal(model.labels_[:15], model.labels_[240:])
    assert np.isfinite(model.density_).all()


@pytest.mark.parametrize(
    ("matrix", "cause"),
    [
        (np.ones((3, 4)), "square"),
        (np.eye(3) - 1, "Negative"),
        (np.exp(-cdist(X, X)), "similarities"),
        (np.triu(cdist(X, X)), "symmetric"),
        (sparse.csr_array([[0, np.nan], [1, 0]]), "row 0, column 1"),
    ],
)
def test_what_cannot_be_distances_is_refused(matrix, cause):
    with pytest.raises(ValueError, match=cause):
        gpudpc.GraphDPC(metric="precomputed").fit(matrix)


def test_a_radius_method_refuses_a_sparse_graph():
    with pytest.raises(TypeError, match="dense matrix"):
        gpudpc.DPC(metric="precomputed").fit(kneighbors_graph(X, 5, mode="distance"))
