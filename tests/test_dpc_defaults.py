"""The radius, the sums and the count of DPC and FCDPC where the user gives none."""

import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from sklearn.datasets import make_blobs
from sklearn.metrics import adjusted_rand_score

from bench import radius_tables
from bench.workloads import blobs, duplicates, heavy_tails, outlier
from gpudpc import DCMDPC, DPC, FCDPC
from gpudpc.backend.switch import open_backend
from gpudpc.methods.radius import dpc
from gpudpc.methods.radius.defaults import Window
from gpudpc.training import index_rows
from tests.dense import radius as dense

both = pytest.mark.parametrize("method", [DPC, FCDPC])


@pytest.mark.parametrize(("n", "quantile"), [(6, 1), (200, 8 / 199), (900, 0.02)])
def test_the_radius_is_two_percent_with_eight_neighbours_at_least(backend_name, n, quantile):
    X = np.random.default_rng(0).normal(size=(n, 2))
    for rows in (X, np.repeat(X, 5, axis=0)):
        assert DPC(backend=backend_name).fit(rows).radius_ == dense.quantile_radius(X, quantile)


def test_the_radius_holds_128_neighbours_at_most():
    X = np.random.default_rng(0).normal(size=(9000, 2))
    assert DPC(density="cutoff").fit(X).density_.mean() == pytest.approx(128, abs=1e-3)


@pytest.mark.parametrize("metric", ["euclidean", "precomputed"])
def test_rows_that_no_distance_tells_apart_give_no_zero_radius(backend_name, metric):
    X = np.stack([np.repeat([0.0, 1, 5], 20), np.arange(60) * 1e-200], axis=1)
    model = DPC(metric=metric, backend=backend_name)
    assert model.fit(X if metric == "euclidean" else cdist(X, X)).radius_ == 5


@both
@pytest.mark.parametrize(("n", "d"), [(300, 2), (3000, 2), (3000, 8), (50_000, 2), (25_000, 3)])
def test_one_gaussian_is_one_cluster(method, n, d):
    assert method().fit(np.random.default_rng(n).normal(size=(n, d))).n_clusters_ == 1


@both
@pytest.mark.parametrize(("k", "size"), [(2, 200), (5, 8000), (30, 100), (300, 40), (1000, 50)])
def test_clusters_of_unequal_size(method, k, size):
    rng = np.random.default_rng(k)
    truth = np.repeat(np.arange(k), np.geomspace(size / 2, size * 2, k).astype(int))
    centres = 9.0 * np.stack(np.divmod(rng.permutation(k), np.ceil(k**0.5)), axis=1)
    model = method(scale=None).fit(centres[truth] + rng.normal(size=(len(truth), 2)))
    assert model.n_clusters_ == k
    assert adjusted_rand_score(truth, model.labels_) > 0.99


@both
@pytest.mark.parametrize(
    ("make", "n", "d"),
    [
        (blobs, 10_000, 2),
        (blobs, 60_000, 3),
        (blobs, 4000, 32),
        (duplicates, 60_000, 2),
        (heavy_tails, 60_000, 2),
        (outlier, 60_000, 2),
    ],
)
def test_a_hundred_clusters(method, make, n, d):
    X, truth = make(n, d)
    model = method().fit(X)
    assert abs(model.n_clusters_ - 100) <= (2 if d > 3 else 0)
    assert adjusted_rand_score(truth, model.labels_) > 0.95


@both
def test_a_tight_cluster_beside_wide_ones(method):
    rng = np.random.default_rng(0)
    truth = np.repeat([0, 1, 2], [15_000, 6000, 6000])
    X = rng.normal(size=(len(truth), 2)) * np.array([1e-3, 1, 1])[truth, None] + 8 * truth[:, None]
    assert adjusted_rand_score(truth, method().fit_predict(X)) > 0.99


@pytest.mark.parametrize(("method", "n"), [(DPC, 500), (DPC, 1500), (DCMDPC, 3000)])
def test_few_rows_in_many_columns(method, n):
    X, y = make_blobs(n, 80, centers=15, cluster_std=6, random_state=n)
    assert adjusted_rand_score(y, method().fit_predict(X)) > 0.9


def test_a_large_set_sums_its_gaussian_within_one_and_a_half_radii(backend_name):
    X = np.random.default_rng(0).normal(size=(21_000, 2))
    model = DPC(backend=backend_name).fit(X)
    spans = cdist(X[:200], X) / model.radius_
    sums = [(np.exp(-(spans**2)) * (spans < 1.5 * f)).sum(axis=1) - 1 for f in (1 - 1e-9, 1 + 1e-9)]
    assert np.all(
        (sums[0] - 1e-9 <= model.density_[:200]) & (model.density_[:200] <= sums[1] + 1e-9)
    )


@pytest.mark.parametrize("kind", ["plain", "lattice", "wide"])
@pytest.mark.parametrize("profile", ["gaussian", "cutoff", "fuzzy"])
def test_sums_over_lists_keep_delta_exact(backend_name, monkeypatch, profile, kind):
    X = np.unique(dense.awkward_rows(kind, 0, 400), axis=0)
    X = np.pad(X, [(0, 0), (0, 3)]) if kind == "lattice" else X
    radius = dense.quantile_radius(X, 0.03)
    monkeypatch.setattr(dpc, "default_window", lambda *_: Window(radius, n_listed=8))
    model = DPC(9, density=profile, score="comparative", backend=backend_name).fit(X)

    spans = KDTree(X).query(X, 9)[0][:, 1:] / radius
    rho = {
        "gaussian": (np.exp(-(spans**2)) * (spans < 4)).sum(axis=1),
        "cutoff": (spans < 1).sum(axis=1) / np.minimum(spans[:, -1], 1),
        "fuzzy": np.maximum(1 - spans, 0).sum(axis=1) + 1,
    }[profile]
    monkeypatch.setattr(dense, "density", lambda *_: rho)
    expected = dense.dpc(X, 9, radius, profile, "comparative")
    assert_allclose(model.density_, rho)
    assert_allclose(model.delta_, expected.delta)
    assert dense.same_partition(model.labels_, expected.labels)
    # Lists may miss a border, but they make none up.
    assert model.halo_.any()
    assert_array_equal(model.halo_ & expected.halo, model.halo_)


@pytest.mark.parametrize(("n", "d"), [(8000, 2), (100_000, 2), (21_000, 5)])
@pytest.mark.parametrize("model", [DPC(), FCDPC(), DCMDPC()], ids=repr)
def test_the_memory_bound_holds(model, n, d):
    backend = open_backend("cpu", 1)
    X = np.random.default_rng(0).normal(size=(n, d))
    model.fit(X[:100])  # compiling takes memory too
    index, training, _ = index_rows(backend, X, None, lambda n, d: 0)
    backend.memory = 2 << 20
    tracemalloc.start()
    model._cut(index, training.weights, model._analyse(index, training.weights), None)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak <= n * model._bytes_per_point(n, d) + backend.memory


@both
@pytest.mark.parametrize(("name", "k"), [("r15", 15), ("s2", 15), ("d31", 31)])
def test_the_count_on_published_sets(shared_data, method, name, k):
    assert method().fit(shared_data(f"papers/{name}")[0]).n_clusters_ == k


@pytest.mark.parametrize(
    ("name", "quantile", "expected"),
    [("iris", 0.1, 0.9667), ("d31", 0.015, 0.9694), ("aggregation", 0.08, 0.9975)],
)
def test_published_accuracies(shared_data, name, quantile, expected):
    X, truth = shared_data(f"papers/{name}")
    labels = FCDPC(truth.max() + 1, quantile=quantile).fit_predict(X)
    assert radius_tables.accuracy(truth, labels) == pytest.approx(expected, abs=1e-4)
