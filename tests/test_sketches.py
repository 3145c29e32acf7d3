"""Approximate search through sketches: its recall, and that it has one answer."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import gpudpc
from gpudpc.index.sketch import Projection, project


def flat_rows(n, d=60, seed=0):
    """Clusters in a 6-dimensional plane at a slant, with a little noise around it."""
    rng = np.random.default_rng(seed)
    latent = rng.normal(size=(n, 6)) + 4 * rng.normal(size=(5, 6))[rng.integers(5, size=n)]
    return (latent @ rng.normal(size=(6, d)) + 0.1 * rng.normal(size=(n, d))).astype(np.float32)


def fit(X, backend="cpu", **parameters):
    model = gpudpc.GraphDPC(neighbors="approximate", backend=backend, **parameters).fit(X)
    assert model._fitted().index.effort.spares > 0
    return model


def recalls(X, k=10):
    exact, found = (gpudpc.knn(X, k, neighbors=way)[1] for way in ("exact", "approximate"))
    return (exact[:, :, None] == found[:, None, :]).any(axis=2).mean(axis=1)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_sketch_is_a_sum_of_whole_numbers(backend, dtype):
    rng = np.random.default_rng(1)
    rows = rng.normal(7, 1, (50, 300)).astype(dtype)
    rows[3] *= 1e30
    projection = Projection(np.full(300, 7.0), 2.0**-18, rng.integers(-999, 999, (300, 16)) * 1.0)
    whole = np.clip(np.rint((rows.astype(float) - 7) * 2**18), -(2**28), 2**28).astype(np.int64)
    expected = (whole @ projection.axes.astype(np.int64)).astype(np.float32)
    backend.memory = 1 << 19
    assert_array_equal(
        backend.to_host(project(backend, projection, backend.asarray(rows))), expected
    )


@pytest.mark.parametrize(("factor", "offset"), [(1, 0), (1e-40, 0), (1e40, 0), (1, 1e9)])
def test_recall_holds_in_any_unit(factor, offset):
    X = flat_rows(3000).astype(float) * factor + offset
    assert fit(X).recall_ >= 0.95
    assert recalls(X).mean() >= 0.95


def test_a_far_outlier_does_not_spoil_the_sketches():
    X = flat_rows(3000)
    X[::150] *= 1e12
    assert fit(X).recall_ >= 0.95


def test_a_rare_cluster_off_the_main_axes_keeps_its_neighbours():
    X, rng = flat_rows(12_000, 120), np.random.default_rng(2)
    # These rows lie among the others on the main axes, and are far from them along the rest.
    main = np.linalg.svd(X - X.mean(axis=0), full_matrices=False)[2][:6]
    aside = 3 * rng.normal(size=(25, 120)) + 6 * rng.normal(size=120)
    X[:25] = X[0] + aside - aside @ main.T @ main
    fit(X)
    assert recalls(X)[:25].mean() > 0.9


def test_a_model_holds_sketches_only_once_it_predicts():
    X = flat_rows(3000)
    model = fit(X)
    index = model._fitted().index
    assert "sketches" not in vars(index)
    np.testing.assert_array_equal(model.predict(X), model.labels_)
    assert len(vars(index)["sketches"].points) == len(X)


def test_rows_with_no_main_axes_get_no_sketches():
    X = np.random.default_rng(3).normal(size=(2500, 60))
    assert gpudpc.GraphDPC(neighbors="approximate").fit(X)._fitted().index.projection is None


def test_row_order_copies_threads_and_budget_change_nothing():
    X = flat_rows(3000)
    model, order = fit(X), np.random.default_rng(4).permutation(len(X))
    other = fit(X[np.tile(order, 2)], n_jobs=1, memory_limit="25MB")
    assert_array_equal(other.labels_[: len(X)], model.labels_[order])
    assert_array_equal(other.density_[: len(X)], model.density_[order])


def test_a_saved_model_predicts_the_same(tmp_path):
    X, new = np.split(flat_rows(3500), [3000])
    model = fit(X)
    model.save(tmp_path / "model")
    loaded = gpudpc.load(tmp_path / "model")
    assert_array_equal(loaded.predict(X), model.labels_)
    assert_array_equal(loaded.predict_proba(new), model.predict_proba(new))


@pytest.mark.parametrize("streams", [False, True])
def test_the_gpu_agrees(gpu, streams, monkeypatch):
    X = flat_rows(2100, 48)
    if streams:
        monkeypatch.setattr(
            "gpudpc.training.pick_store", lambda *_: gpudpc.rows.open_backend("cpu")
        )
    model, expected = fit(X, "gpu"), fit(X)
    assert isinstance(model._fitted().index.points, np.ndarray) == streams
    assert model.recall_ == expected.recall_
    assert_array_equal(model.labels_, expected.labels_)
    assert_array_equal(model.predict(X[:50] + 0.5), expected.predict(X[:50] + 0.5))
