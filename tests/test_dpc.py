"""DPC, CDPC and FCDPC against their dense statement."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.preprocessing import minmax_scale

from gpudpc import DPC, FCDPC, load
from tests.dense import radius as dense

PROFILES = ["gaussian", "cutoff", "fuzzy"]


def assert_equals_dense(model, X, expected):
    assert_allclose(model.density_, expected.density, rtol=1e-11, atol=1e-13)
    assert_allclose(model.delta_, expected.delta, rtol=1e-12)
    assert dense.same_partition(model.labels_, expected.labels)
    assert_array_equal(model.halo_, expected.halo)
    assert sorted(X[model.peaks_].tolist()) == sorted(expected.centres.tolist())


@pytest.mark.parametrize("kind", ["plain", "lattice", "wide"])
@pytest.mark.parametrize("score", ["delta", "comparative"])
@pytest.mark.parametrize("profile", PROFILES)
def test_equals_the_dense_statement(backend_name, profile, score, kind):
    for seed, (k, quantile) in enumerate([(4, 0.05), (1, 0.3), (9, 0.02), (70, 1.0)]):
        X = dense.awkward_rows(kind, seed)
        model = DPC(k, density=profile, score=score, quantile=quantile, backend=backend_name).fit(X)
        assert model.radius_ == pytest.approx(dense.quantile_radius(X, quantile), rel=1e-14)
        assert_equals_dense(model, X, dense.dpc(X, k, model.radius_, profile, score))


def test_fcdpc_is_fuzzy_and_comparative_on_scaled_rows(backend_name):
    X = dense.awkward_rows("plain", 5) * [1, 1000]
    scaled = minmax_scale(X)
    radius = dense.quantile_radius(scaled, 0.06)
    model = FCDPC(4, quantile=0.06, backend=backend_name).fit(X)
    expected = dense.dpc(scaled, 4, radius, "fuzzy", "comparative")
    assert dense.same_partition(model.labels_, expected.labels)
    assert_allclose(model.density_, expected.density)


@pytest.mark.parametrize("profile", PROFILES)
def test_precomputed_distances(backend_name, profile):
    X = np.unique(dense.awkward_rows("plain", 6), axis=0)
    model = DPC(4, density=profile, quantile=0.04, metric="precomputed", backend=backend_name)
    expected = dense.dpc(X, 4, dense.quantile_radius(X, 0.04), profile)
    assert_equals_dense(model.fit(cdist(X, X)), X, expected)


@pytest.mark.parametrize("profile", PROFILES)
@pytest.mark.parametrize("n_columns", [1, 3])
def test_a_wide_radius_in_a_deep_tree(backend_name, profile, n_columns):
    X = np.random.default_rng(0).normal(size=(4200, n_columns))
    model = DPC(2, density=profile, radius=2.5, backend=backend_name).fit(X)
    assert_allclose(model.density_, dense.density(X, 2.5, profile), rtol=1e-12)


def test_a_pair_at_exactly_the_radius_is_outside(backend_name):
    X = np.array([[0.0, 0], [1, 1], [2, 2], [9, 9]])
    for radius, expected in [(2**0.5, [0, 0, 0, 0]), (np.nextafter(2**0.5, 2), [1, 2, 1, 0])]:
        model = DPC(1, density="cutoff", radius=radius, backend=backend_name).fit(X)
        assert model.density_.tolist() == expected


def test_the_row_itself_weighs_at_most_one(backend_name):
    X, weights = np.array([[0.0], [1], [5]]), [0.25, 2.5, 4]
    for profile, expected in [("cutoff", [2.5, 1.75, 3]), ("fuzzy", [1.5, 2.625, 4])]:
        model = DPC(1, density=profile, radius=2, backend=backend_name)
        assert_allclose(model.fit(X, sample_weight=weights).density_, expected)


def test_noise_is_the_halo_but_for_the_peaks(backend_name):
    X = dense.awkward_rows("plain", 1)
    plain = DPC(30, quantile=0.1, backend=backend_name).fit(X)
    noisy = clone(plain).set_params(noise=True).fit(X)
    is_peak = (X[:, None] == X[plain.peaks_]).all(axis=2).any(axis=1)
    assert (plain.halo_ & is_peak).any()
    assert dense.same_partition(noisy.labels_, np.where(plain.halo_ & ~is_peak, -1, plain.labels_))
    assert noisy.predict([[99, 99]]) == -1
    assert plain.predict([[99, 99]]) >= 0


def test_recut_equals_the_dense_statement(backend_name):
    X = dense.awkward_rows("lattice", 2)
    model = DPC(2, radius=2, backend=backend_name).fit(X)
    expected = dense.dpc(X, 6, 2)
    assert_equals_dense(model.recut(6), X, expected)
    assert_equals_dense(model.recut(peaks=model.recut(6).peaks_[::-1]), X, expected)


def test_the_score_is_a_parameter_and_no_method(tmp_path):
    X = dense.awkward_rows("plain", 3)
    model = clone(DPC(radius=1).set_params(score="comparative")).fit(X)
    assert not hasattr(model, "score")
    model.save(tmp_path / "model.npz")
    for copy in (model.recut(3), load(tmp_path / "model.npz")):
        assert copy.get_params()["score"] == "comparative"


def test_the_densest_point_joins_the_nearest_picked_peak(backend_name):
    X = np.array([0, 0.5, 1, 1.5, 2, 10, 11, 30, 31])[:, None]
    model = DPC(radius=1, backend=backend_name).fit(X).recut(peaks=[7, 5])
    assert model.labels_.tolist() == [0] * 7 + [1] * 2


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"quantile": 0}, "quantile must be"),
        ({"quantile": 2}, "at most 1"),
        ({"radius": -1.0}, "radius must be"),
        ({"radius": np.inf}, "radius must be"),
        ({"radius": 1, "quantile": 0.1}, "not both"),
        ({"quantile": 1e-4}, "radius of 0"),
        ({"density": "flat"}, "'gaussian', 'cutoff', 'fuzzy'"),
        ({"score": "gamma"}, "'delta', 'comparative'"),
        ({"noise": "yes"}, "True or False"),
    ],
)
def test_bad_parameters(parameters, message):
    with pytest.raises(ValueError, match=message):
        DPC(**parameters).fit(dense.awkward_rows("plain", 0))
