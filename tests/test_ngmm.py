"""NGMM against its dense statement."""

import tracemalloc

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.datasets import make_circles
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import kneighbors_graph

from bench.ngmm_table import SETS
from gpudpc import NGMM
from gpudpc.backend.switch import open_backend
from gpudpc.methods import ngmm
from gpudpc.methods.ngmm import steps
from gpudpc.methods.ngmm.forest import Forest, Links
from gpudpc.training import index_rows
from tests.dense import ngmm as dense

pytest_plugins = ["tests.engines"]


def random_case(seed, most_rows=300):
    """Clumps in 2 to 40 columns, near or apart, with repeats, ties and weights, at any scale."""
    rng = np.random.default_rng(seed)
    n, d = rng.integers(20, most_rows), rng.choice([2, 2, 2, 3, 5, 8, 16, 40])
    centres = rng.normal(size=(rng.integers(1, 6), d)) * rng.choice([1, 3, 10])
    X = centres[rng.integers(len(centres), size=n)]
    X = X + rng.normal(size=(n, d)) * rng.choice([0.3, 1, 1], size=(n, 1))
    if seed % 3 == 0:
        X = np.round(X * 4) / 4
    X = np.concatenate([X, X[rng.integers(n, size=n // 5)]]) * 2.0 ** rng.choice([-20, -5, -2, 0])
    weights = rng.choice([0.01, 1, 2.5, 30], len(X)) if seed % 2 else None
    return X, weights, int(rng.integers(1, 9)), int(rng.choice([2, 3, 4, 6, 10, 20]))


def assert_same(model, expected):
    np.testing.assert_allclose(model.density_, expected.density, rtol=1e-11)
    np.testing.assert_allclose(model.delta_, expected.delta, rtol=1e-10)
    np.testing.assert_array_equal(model.labels_, expected.labels)
    np.testing.assert_array_equal(model.peaks_, expected.peaks)


def check(X, k, n_neighbors, similarity="mean", weights=None, **options):
    model = NGMM(k, n_neighbors=n_neighbors, similarity=similarity, scale=None, **options)
    model.fit(X, sample_weight=weights)
    assert_same(model, dense.ngmm(X, k, n_neighbors, similarity, weights))
    return model


def analysed(X, n_neighbors, similarity, engine, memory=None):
    """Return the index and the analysis with two peaks, straight from the method."""
    backend = open_backend(engine["backend"])
    index, training, _ = index_rows(backend, X, None, lambda n, d: 0)
    backend.memory = memory or backend.memory
    return index, ngmm.analyse(
        index, training.weights, 2, n_neighbors, similarity, engine["geodesics"]
    )


@pytest.mark.parametrize("seed", range(24))
@pytest.mark.parametrize("similarity", ["mean", "sum"])
def test_equals_the_dense_statement(engine, similarity, seed):
    X, weights, k, n_neighbors = random_case(seed)
    check(X, k, n_neighbors, similarity, weights, **engine)


@pytest.mark.parametrize(
    ("n", "d", "n_neighbors", "scale"),
    [(700, 2, 6, 0.01), (500, 3, 6, 0.1), (600, 6, 12, 0.1), (500, 30, 10, 1), (300, 768, 8, 1)],
)
def test_links_are_the_best_forest_over_all_pairs(engine, monkeypatch, n, d, n_neighbors, scale):
    monkeypatch.setattr(steps, "_SMALL_MICRO_CLUSTER", n)
    rng = np.random.default_rng(d)
    X = np.unique(rng.standard_t(4 if d < 10 else 50, size=(n, d)) * scale, axis=0)
    index, analysis = analysed(X, n_neighbors, "mean", engine)
    method = dense.Method(cdist(X, X), np.ones(n), n_neighbors)
    cores = index.backend.to_host(index.ids[analysis.cores])
    first, second = map(index.backend.to_host, (analysis.link_firsts, analysis.link_seconds))
    found = list(zip(np.minimum(first, second), np.maximum(first, second), strict=True))
    assert len(found) > 2
    assert found == method.forest(cores)


@pytest.mark.parametrize("similarity", ["mean", "sum"])
def test_a_small_budget_changes_no_link(engine, similarity):
    X = np.random.default_rng(0).random((200, 2))
    results = []
    for memory in (None, 20_000):
        index, analysis = analysed(X, 6, similarity, engine, memory)
        results.append([index.backend.to_host(part) for part in analysis])
    np.testing.assert_equal(*results)
    assert len(results[0][-1]) > 10


@pytest.mark.parametrize("shape", [(60,), (14, 11), (6, 5, 5)])
@pytest.mark.parametrize("n_neighbors", [2, 4, 7])
def test_tied_grids(engine, shape, n_neighbors):
    X = np.indices(shape).reshape(len(shape), -1).T / 16
    X = X[np.random.default_rng(0).random(len(X)) < 0.9]
    model = check(X, 3, n_neighbors, **engine)
    assert_same(model.recut(7), dense.ngmm(X, 7, n_neighbors))


@pytest.mark.parametrize("similarity", ["mean", "sum"])
@pytest.mark.parametrize("seed", [0, 1])
def test_every_count_up_to_the_number_of_points(backend_name, similarity, seed):
    X = np.unique(np.round(np.random.default_rng(seed).normal(size=(45, 2)), 1), axis=0)
    model = check(X, 1, 4, similarity, backend=backend_name)
    method = dense.Method(cdist(X, X), np.ones(len(X)), 4, similarity)
    for k in range(1, len(X) + 1):
        assert_same(model.recut(k), method.cut(k))
    check(X, len(X) - 3, 4, similarity, backend=backend_name)


@pytest.mark.parametrize("seed", range(8))
def test_any_rows_may_be_picked_as_peaks(backend_name, seed):
    X, weights, k, n_neighbors = random_case(seed, 150)
    similarity = ["mean", "sum"][seed % 4 // 2]
    model = check(X, k, n_neighbors, similarity, weights, backend=backend_name)
    distinct = np.unique(X + 0.0, axis=0, return_index=True)[1]
    peaks = np.random.default_rng(seed).choice(distinct, 4, replace=False)
    assert_same(model.recut(peaks=peaks), dense.ngmm(X, 4, n_neighbors, similarity, weights, peaks))
    np.testing.assert_array_equal(model.recut(peaks=model.peaks_).labels_, model.labels_)


def test_recut_compares_a_costly_component_only_when_it_first_splits_it(backend_name, monkeypatch):
    X = np.random.default_rng(3).random((400, 2))
    X[200:] += 5
    cheap = check(X, 2, 10, backend=backend_name)
    monkeypatch.setattr(steps, "_SMALL_MICRO_CLUSTER", 0)
    deferred = check(X, 2, 10, backend=backend_name)
    assert not len(deferred._fitted().analysis.link_firsts)
    expected = dense.ngmm(X, 6)
    assert_same(deferred.recut(6), expected)
    monkeypatch.delattr(steps, "best_links")
    assert_same(cheap.recut(6), expected)


@pytest.mark.parametrize("seed", range(4))
def test_precomputed_distances_need_be_no_metric(engine, seed):
    distances = np.random.default_rng(seed).random((80, 80)) ** 3
    distances = np.triu(distances, 1) + np.triu(distances, 1).T
    model = NGMM(3, n_neighbors=6, metric="precomputed", **engine).fit(distances * 50)
    assert_same(model, dense.Method(distances * 50, np.ones(80), 6).cut(3))


def test_a_piece_of_a_sparse_graph_with_no_peak_is_noise(backend_name):
    X = np.random.default_rng(0).normal(size=(150, 2)) * 0.1 + np.repeat([0, 5, 10], 50)[:, None]
    graph = kneighbors_graph(X, 10, mode="distance")
    model = NGMM(3, metric="precomputed", backend=backend_name).fit(graph)
    np.testing.assert_allclose(model.density_, dense.ngmm(X, 3).density, rtol=1e-9)
    assert adjusted_rand_score(np.repeat([0, 1, 2], 50), model.labels_) == 1
    pieces = model.recut(2).labels_.reshape(3, 50)
    assert (pieces == pieces[:, :1]).all()
    assert sorted(pieces[:, 0]) == [-1, 0, 1]


@pytest.mark.parametrize("d", [2, 8, 32])
@pytest.mark.parametrize("k", [1, 5])
def test_finds_the_count_of_separate_blobs(backend_name, d, k):
    rng = np.random.default_rng(d)
    y = np.arange(1000) % k
    plane = np.linalg.qr(rng.normal(size=(d, 2)))[0].T
    X = rng.normal(size=(1000, d)) + 12 * np.c_[np.cos(y * 1.25), np.sin(y * 1.25)] @ plane
    model = NGMM(backend=backend_name).fit(X)
    assert model.n_clusters_ == k
    assert adjusted_rand_score(y, model.labels_) == 1


@pytest.mark.parametrize(
    ("d", "n_neighbors", "k"), [(2, 10, 5), (2, 1, 5), (2, 3, 9000), (2, 30, 2), (10, 3, 40)]
)
def test_the_estimate_bounds_the_memory(d, n_neighbors, k):
    def run(n):
        backend = open_backend("cpu", 1)
        X = np.random.default_rng(0).random((n, d))
        index, training, _ = index_rows(backend, X, None, lambda n, d: 0)
        backend.memory = 1 << 20
        tracemalloc.start()
        analysis = ngmm.analyse(index, training.weights, min(k, n), n_neighbors, "mean", "auto")
        ngmm.cut(index, training.weights, analysis, min(k, n), None, "mean")
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak - backend.memory

    run(1000)  # compiles
    assert run(12_000) <= 12_000 * ngmm.bytes_per_point(n_neighbors, "auto")


@pytest.mark.parametrize("seed", range(6))
def test_far_cores_along_two_rings_add_no_cluster(backend_name, seed):
    X, y = make_circles(1000, noise=0.03, factor=0.5, random_state=seed)
    assert adjusted_rand_score(y, NGMM(backend=backend_name).fit_predict(X)) == 1


def test_bottlenecks_are_the_dearest_links_on_the_way(backend):
    rng = np.random.default_rng(0)
    first, second = np.array(np.triu_indices(30, 1), np.int32)[:, rng.permutation(435)[:150]]
    costs = np.sort(rng.integers(1, 40, 150)).astype(float)
    expected = np.full((30, 30), np.inf)
    expected[first, second] = expected[second, first] = costs
    for via in range(30):
        expected = np.minimum(expected, np.maximum(expected[:, [via]], expected[[via]]))
    forest = Forest(backend, 30, Links(*map(backend.asarray, (first, second, costs))))
    pairs = np.triu_indices(30, 1)
    found = forest.bottlenecks(*map(backend.asarray, pairs))
    np.testing.assert_array_equal(backend.to_host(found), expected[pairs])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_neighbors": 0}, "n_neighbors must be a whole number"),
        ({"similarity": "max"}, "'mean', 'sum'"),
        ({"geodesics": "fast"}, "'auto', 'native', 'cugraph'"),
        ({"geodesics": "cugraph", "backend": "cpu"}, "needs the GPU backend"),
    ],
)
def test_bad_parameters_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        NGMM(2, **options).fit(np.eye(5))


DENSE_SCORES = {
    **dict.fromkeys(["lineblobs", "jain", "db", "cth3", "ls", "circle3", "complex9"], 1.0),
    "compound": 0.919,
    "pathbased": 0.696,
    "seeds": 0.814,
    "wine": 0.848,
    "ecoli": 0.734,
    "ionosphere": 0.371,
    "libras": 0.386,
    "wdbc": 0.799,
    "waveform": 0.289,
}


@pytest.mark.parametrize("name", ["lineblobs", "jain", "db", "cth3", "ls", "circle3", "spiral"])
def test_finds_the_count_of_separate_shapes(shared_data, name):
    X, y = shared_data(f"papers/{name}")
    assert adjusted_rand_score(y, NGMM().fit_predict(X)) == 1


@pytest.mark.parametrize("name", DENSE_SCORES)
def test_scores_on_the_sets_of_the_paper(shared_data, name):
    X, y = shared_data(f"papers/{name}")
    labels = NGMM(len(np.unique(y)), n_neighbors=SETS[name]).fit_predict(X)
    assert adjusted_rand_score(y, labels) == pytest.approx(DENSE_SCORES[name], abs=5e-4)
