"""DCM-DPC against its dense statement, and its defaults."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score

from bench import radius_tables
from bench.workloads import blobs
from gpudpc import DCMDPC
from gpudpc.methods.radius import balls, dcmdpc
from gpudpc.methods.radius.defaults import Window
from tests.dense import radius as dense

kinds = pytest.mark.parametrize("kind", ["plain", "lattice", "wide"])


def assert_equals_dense(model, expected):
    assert_array_equal(model.density_, expected.density)
    assert dense.same_partition(model.labels_, expected.labels)
    assert model.n_clusters_ == expected.labels.max() + 1
    for label, peak in enumerate(model.peaks_):
        assert model.labels_[peak] == label
        assert model.density_[peak] == model.density_[model.labels_ == label].max()


@kinds
@pytest.mark.parametrize("listing_cost", [0, 10**6], ids=["pushed", "pulled"])
def test_equals_the_dense_statement(backend_name, monkeypatch, kind, listing_cost):
    monkeypatch.setattr(balls, "_SEARCHES_PER_LISTING", listing_cost)
    for seed, (quantile, share) in enumerate([(0.02, 0.5), (0.04, 0.8), (0.03, 0.93), (0.01, 0)]):
        X = dense.awkward_rows(kind, seed, 300)
        radius = dense.quantile_radius(X, quantile) * 1.01
        least = np.quantile(dense.density(X, radius, "cutoff"), share) + 1
        model = DCMDPC(radius=radius, min_density=least, scale=None, backend=backend_name).fit(X)
        assert_equals_dense(model, dense.dcmdpc(X, radius, least))


@pytest.mark.parametrize("seed", range(4))
def test_votes_on_a_lattice_full_of_ties(backend_name, seed):
    X = np.random.default_rng(seed).integers(22, size=(600, 2)).astype(float)
    model = DCMDPC(radius=2, min_density=16, scale=None, backend=backend_name).fit(X)
    assert model.n_clusters_ > 2
    assert_equals_dense(model, dense.dcmdpc(X, 2, 16))


@kinds
def test_listed_balls_equal_the_dense_statement(backend_name, monkeypatch, kind):
    X = np.unique(dense.awkward_rows(kind, 1, 400), axis=0)
    radius = dense.quantile_radius(X, 0.04) * 1.01
    monkeypatch.setattr(dcmdpc, "default_core_window", lambda _: Window(radius, n_listed=12))
    monkeypatch.setattr(balls, "N_JOINED", 4)
    model = DCMDPC(min_density=11, scale=None, backend=backend_name).fit(X)
    assert model.n_clusters_ > 1
    assert_equals_dense(model, dense.dcmdpc(X, radius, 11, n_listed=12, n_joined=4))


@kinds
def test_the_radius_follows_the_moments(backend_name, kind):
    X = dense.awkward_rows(kind, 7)
    model = DCMDPC(radius_factor=0.4, scale=None, backend=backend_name).fit(X)
    assert model.radius_ == pytest.approx(dense.moment_radius(X, 0.4), rel=1e-10)


def test_precomputed_distances(backend_name):
    X = np.unique(dense.awkward_rows("plain", 8, 300), axis=0)
    model = DCMDPC(radius=0.5, min_density=7, metric="precomputed", backend=backend_name)
    assert_equals_dense(model.fit(cdist(X, X)), dense.dcmdpc(X, 0.5, 7))


@pytest.mark.parametrize("listing_cost", [0, 16, 10**6])
def test_labels_creep_along_a_chain_and_meet_halfway(backend_name, monkeypatch, listing_cost):
    monkeypatch.setattr(balls, "_SEARCHES_PER_LISTING", listing_cost)
    X, weights = np.arange(200.0)[:, None], np.ones(200)
    weights[[0, -1]] = 9
    model = DCMDPC(radius=np.nextafter(1, 2), min_density=5, scale=None, backend=backend_name)
    assert model.fit_predict(X, sample_weight=weights).tolist() == [0] * 100 + [1] * 100


def test_no_core_leaves_only_noise(backend_name):
    X = dense.awkward_rows("plain", 0)
    model = DCMDPC(min_density=1000, backend=backend_name).fit(X)
    assert model.n_clusters_ == 0
    assert set(model.labels_) == set(model.predict(X)) == {-1}


@pytest.mark.parametrize(("n", "d"), [(3000, 2), (60_000, 2), (60_000, 3)])
def test_defaults_find_a_hundred_blobs(n, d):
    X, truth = blobs(n, d)
    assert adjusted_rand_score(truth, DCMDPC().fit_predict(X)) > 0.9


@pytest.mark.parametrize(("n", "d"), [(300_000, 2), (24_000, 6)])
def test_specks_do_not_split_large_clusters(n, d):
    truth = np.arange(n) % 2
    model = DCMDPC().fit(np.random.default_rng(0).normal(size=(n, d)) + 8 * truth[:, None])
    assert model.n_clusters_ == 2
    assert adjusted_rand_score(truth, model.labels_) > 0.85


def test_one_tight_spot_does_not_turn_the_rest_into_noise():
    truth = np.repeat([0, 1, 2], [1000, 2000, 2000])
    spread = np.array([1e-4, 1, 1])[truth, None]
    X = np.random.default_rng(0).normal(size=(5000, 2)) * spread + 8 * truth[:, None]
    assert adjusted_rand_score(truth, DCMDPC().fit_predict(X)) > 0.9


@pytest.mark.parametrize(
    ("name", "factor", "least", "expected"),
    [("jain", 0.48, 15, (0, 0)), ("flame", 0.43, 7, (2, 0)), ("d31", 0.23, 66, (3, 79))],
)
def test_published_errors(shared_data, name, factor, least, expected):
    X, truth = shared_data(f"papers/{name}")
    labels = DCMDPC(radius_factor=factor, min_density=least).fit_predict(X)
    assert radius_tables.noise_and_wrong(truth, labels) == expected


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"radius_factor": 0}, "radius_factor must be"),
        ({"radius": np.nan}, "radius must be"),
        ({"min_density": -1}, "min_density must be"),
        ({"radius": 1, "radius_factor": 1}, "not both"),
    ],
)
def test_bad_parameters(parameters, message):
    with pytest.raises(ValueError, match=message):
        DCMDPC(**parameters).fit(dense.awkward_rows("plain", 0))
