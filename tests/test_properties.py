"""What must hold for any data, tried on seeded data that is hard to cluster the same way twice."""

import pickle

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import gpudpc
from tests.samples import COUNTED, ESTIMATORS, WITH_PEAKS, blobs, make

KINDS = ["overlapping", "ties", "wide"]
every_estimator = pytest.mark.parametrize("name", ESTIMATORS)


def sample(kind):
    """Return rows on a grid of 1/64, so that a shift or a power of two changes no distance."""
    if kind == "ties":  # equal rows, equal distances and equal densities
        return np.round(blobs(2, seed=1, apart=3)[0] * 2)
    rows = blobs(2, seed=2, apart=2.5) if kind == "overlapping" else blobs(20, seed=3, apart=1)
    return np.round(rows[0] * 64) / 64


@pytest.fixture(params=KINDS)
def X(request):
    return sample(request.param)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def assert_same_model(first, second):
    for name in ("labels_", "density_", "peaks_", "cluster_centers_", "n_clusters_"):
        assert_array_equal(getattr(first, name), getattr(second, name), err_msg=name)


@every_estimator
@pytest.mark.parametrize("count", [None, 5])
def test_row_order(name, X, count, rng):
    order = rng.permutation(len(X))
    model, shuffled = make(name, count).fit(X), make(name, count).fit(X[order])
    assert_array_equal(shuffled.labels_, model.labels_[order])
    assert_array_equal(shuffled.density_, model.density_[order])
    assert_array_equal(shuffled.cluster_centers_, model.cluster_centers_)


@every_estimator
@pytest.mark.parametrize("n_columns", [2, 20])
def test_threads_and_memory(name, n_columns):
    X = blobs(n_columns, sizes=(2000, 1500, 500), apart=2)[0]
    model = make(name, n_jobs=1).fit(X)
    assert_same_model(make(name, n_jobs=3).fit(X), model)
    assert_same_model(make(name, n_jobs=2, memory_limit="64MB").fit(X), model)


@every_estimator
def test_backends_agree(name, X, cupy):
    on_gpu, on_cpu = make(name, backend="gpu").fit(X), make(name).fit(X)
    assert_array_equal(on_gpu.labels_, on_cpu.labels_)
    assert_allclose(on_gpu.density_, on_cpu.density_, rtol=1e-9)


@every_estimator
@pytest.mark.parametrize("scale", [None, "minmax", "standard"])
def test_weights_are_repeats(name, X, scale, rng):
    weights = rng.integers(0, 4, len(X))
    weighted = make(name, scale=scale).fit(X, sample_weight=weights)
    repeated = make(name, scale=scale).fit(np.repeat(X, weights, axis=0))
    assert_array_equal(weighted.labels_, repeated.predict(X))
    assert_allclose(np.repeat(weighted.density_, weights), repeated.density_, rtol=1e-9)


@every_estimator
@pytest.mark.parametrize(("factor", "offset"), [(1, 2.0**30), (2.0**-40, 0), (2.0**40, -(2.0**50))])
def test_scale_and_offset(name, X, factor, offset):
    assert_array_equal(make(name).fit_predict(X * factor + offset), make(name).fit_predict(X))


@every_estimator
@pytest.mark.parametrize("scale", ["minmax", "standard"])
def test_scaling_undoes_each_columns_units(name, X, scale, rng):
    other_units = X * 2.0 ** rng.integers(-20, 20, X.shape[1])
    model = make(name, scale=scale)
    assert_array_equal(model.fit_predict(other_units), model.fit_predict(X))


@every_estimator
def test_cosine_ignores_lengths(name, rng):
    X = sample("wide")
    model = make(name, metric="cosine")
    stretched = X * 2.0 ** rng.integers(-20, 20, (len(X), 1))
    assert_array_equal(model.fit_predict(stretched), model.fit_predict(X))


@every_estimator
def test_labels_and_peaks_are_as_promised(name, X, rng):
    weights = rng.integers(1, 4, len(X))
    model = make(name).fit(X, sample_weight=weights)
    totals = np.bincount(model.labels_ + 1, weights)[1:]
    assert len(totals) == model.n_clusters_
    assert (np.diff(totals) <= 0).all()
    assert_array_equal(model.labels_[model.peaks_], np.arange(model.n_clusters_))
    assert_array_equal(model.cluster_centers_, X[model.peaks_])


@pytest.mark.parametrize(
    ("name", "parameters"),
    [(name, {}) for name in ESTIMATORS]
    + [(name, {"noise": True}) for name in ("GraphDPC", "DPC", "FCDPC")],
)
def test_a_training_row_predicts_its_own_label(name, parameters, X):
    model = make(name, 4, **parameters).fit(X)
    assert_array_equal(model.predict(X), model.labels_)


@pytest.mark.parametrize("name", COUNTED)
def test_a_new_row_takes_the_label_of_the_nearest(name, X, rng):
    model, new = make(name, 4, scale=None).fit(X), X + rng.normal(size=X.shape)
    assert_array_equal(model.predict(new), model.labels_[cdist(new, X).argmin(axis=1)])


@every_estimator
def test_predict_proba(name, X, rng):
    model, new = make(name, 4).fit(X), np.vstack([X, X + rng.normal(size=X.shape), X * 1e6])
    shares, labels = model.predict_proba(new), model.predict(new)
    assert shares.shape == (len(new), model.n_clusters_)
    assert shares.min() >= 0
    assert_allclose(shares.sum(axis=1), 1)
    assert_array_equal(shares.argmax(axis=1)[labels >= 0], labels[labels >= 0])


@every_estimator
def test_a_row_does_not_depend_on_its_batch(name, X, rng):
    model, new = make(name, 4).fit(X), X[:12] + rng.normal(size=X[:12].shape)
    new[-1] *= 1e9
    for method in (model.predict, model.predict_proba):
        assert_array_equal(np.concatenate([method(row[None]) for row in new]), method(new))


@pytest.mark.parametrize("name", COUNTED)
def test_recut_equals_a_fresh_fit(name, X):
    model = make(name, 3).fit(X)
    for count in (1, 2, 7, 40, len(np.unique(X, axis=0)), None):
        recut = model.recut(count)
        assert_same_model(recut, make(name, count).fit(X))
        assert count in (None, len(np.unique(recut.labels_)))
    assert_same_model(model, make(name, 3).fit(X))


@pytest.mark.parametrize("name", WITH_PEAKS)
def test_recut_at_a_models_own_peaks_changes_nothing(name, X):
    model = make(name, 4).fit(X)
    assert_same_model(model.recut(peaks=model.peaks_[::-1]), model)


@every_estimator
def test_a_saved_or_pickled_model_is_the_same(name, X, rng, tmp_path):
    model, new = make(name).fit(X), X + rng.normal(size=X.shape)
    model.save(tmp_path / "model.npz")
    for copy in (gpudpc.load(tmp_path / "model.npz"), pickle.loads(pickle.dumps(model))):
        assert_same_model(copy, model)
        assert_array_equal(copy.predict_proba(new), model.predict_proba(new))
        if name in COUNTED:
            assert_same_model(copy.recut(5), model.recut(5))


@every_estimator
@pytest.mark.parametrize("library", [pd, pl])
def test_data_frames(name, library):
    X = sample("ties")
    frame = library.DataFrame({"a": X[:, 0].astype(int), "b": X[:, 1]})
    model = make(name).fit(frame)
    assert_same_model(model, make(name).fit(X))
    assert model.feature_names_in_.tolist() == ["a", "b"]
    assert_array_equal(model.predict(frame), model.labels_)
    with pytest.raises(ValueError, match="order"):
        model.predict(frame[["b", "a"]])
