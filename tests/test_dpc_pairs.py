"""Quantiles and moments of the distances between rows."""

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from scipy.stats import kurtosis

from gpudpc.backend.switch import open_backend
from gpudpc.methods.radius import pairs
from gpudpc.training import index_rows
from tests.dense import radius as dense


def indexed(backend, X, weights=None):
    weights = None if weights is None else backend.asarray(weights, np.float64)
    index, training, _ = index_rows(backend, X, weights, lambda n, d: 0)
    return index, training.weights


@pytest.mark.parametrize("kind", ["plain", "lattice", "wide"])
@pytest.mark.parametrize("cramped", [False, True])
def test_the_quantile_is_exact(backend, monkeypatch, kind, cramped):
    X = dense.awkward_rows(kind, 0, 300)
    index, weights = indexed(backend, X)
    if cramped:
        monkeypatch.setattr(pairs, "_KEPT_PER_POINT", 0)
        backend.memory = 1 << 20
    for quantile in (1e-9, 0.002, 0.007, 0.02, 0.07, 0.5, 0.999, 1):
        found = pairs.distance_quantile(index, weights, quantile)
        assert found == pytest.approx(dense.quantile_radius(X, quantile), rel=1e-14, abs=0)


def test_every_rank_among_heavy_and_light_points(backend):
    X, counts = np.array([[0.0], [1], [3], [7], [1e9]]), [1, 12, 1, 2, 1]
    index, weights = indexed(backend, X, counts)
    distances = np.sort(pdist(np.repeat(X, counts, axis=0)))
    for rank, expected in enumerate(distances, 1):
        assert pairs.distance_quantile(index, weights, rank / len(distances)) == expected


@pytest.mark.parametrize("kind", ["plain", "wide"])
def test_a_first_guess_that_misses_is_widened(backend, monkeypatch, kind):
    X = dense.awkward_rows(kind, 1)
    monkeypatch.setattr(pairs, "_brackets", lambda *_: iter([(0, 0.1), (9, 10), (0.1, 9)]))
    assert pairs.distance_quantile(*indexed(backend, X), 0.05) == dense.quantile_radius(X, 0.05)


def test_light_weights_have_no_pairs_with_themselves(backend):
    X = np.random.default_rng(2).normal(size=(100, 2))
    index, weights = indexed(backend, X, np.full(100, 1e-6))
    for quantile in (0.0301, 1):
        assert pairs.distance_quantile(index, weights, quantile) == dense.quantile_radius(
            X, quantile
        )


@pytest.mark.parametrize("kind", ["plain", "lattice", "wide"])
def test_the_moments_are_exact(backend, kind):
    X = dense.awkward_rows(kind, 3)
    expected = pdist(X).mean(), kurtosis(pdist(X), fisher=False)
    assert pairs.mean_and_kurtosis(*indexed(backend, X)) == pytest.approx(expected, rel=1e-11)


def test_equal_distances_have_the_least_kurtosis(backend):
    assert pairs.mean_and_kurtosis(*indexed(backend, np.eye(7))) == pytest.approx((2**0.5, 1))


@pytest.mark.parametrize("weighted", [False, True])
def test_samples_are_within_one_percent(weighted):
    # Between two standard normal points in the plane, the distance follows Rayleigh's law.
    X = np.random.default_rng(4).normal(size=(60_000, 2))
    weights = None
    if weighted:  # reweighs a wider cloud into the same law, with no pairs within a point
        X *= 1.5
        weights = np.exp(-(X**2).sum(axis=1) / 2 * (1 - 1 / 1.5**2))
    index, weights = indexed(open_backend("cpu"), X, weights)
    for quantile in (1e-4, 0.02, 0.5):
        expected = 2 * np.sqrt(-np.log(1 - quantile))
        assert pairs.distance_quantile(index, weights, quantile) == pytest.approx(
            expected, rel=0.01
        )
    expected = np.pi**0.5, (32 - 3 * np.pi**2) / (4 - np.pi) ** 2
    assert pairs.mean_and_kurtosis(index, weights) == pytest.approx(expected, rel=0.02)


@pytest.mark.parametrize("kind", ["plain", "wide"])
@pytest.mark.parametrize("quantile", [0.002, 0.3])
def test_samples_do_not_depend_on_the_backend(gpu, monkeypatch, quantile, kind):
    for name, value in {"EXACT_POINTS": 100, "_FEWEST_TILES": 2, "_SAMPLED_QUERIES": 5000}.items():
        monkeypatch.setattr(pairs, name, value)
    X = dense.awkward_rows(kind, 5, 1000)
    found = [pairs.distance_quantile(*indexed(b, X), quantile) for b in (gpu, open_backend("cpu"))]
    assert found[0] == found[1] == pytest.approx(dense.quantile_radius(X, quantile), rel=0.05)
