"""NGMM against its dense statement."""

import numpy as np
import pytest

from gpudpc import NGMM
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


@pytest.mark.parametrize("seed", range(30))
@pytest.mark.parametrize("similarity", ["mean", "sum"])
def test_equals_the_dense_statement(engine, similarity, seed):
    X, weights, k, n_neighbors = random_case(seed)
    check(X, k, n_neighbors, similarity, weights, **engine)
