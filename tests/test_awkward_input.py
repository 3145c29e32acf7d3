"""Input that users of clustering libraries report trouble with, for every estimator."""

import multiprocessing
import os
import signal
import tracemalloc
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_array_equal
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.neighbors import kneighbors_graph

import gpudpc
from gpudpc import progress
from tests.samples import COUNTED, ESTIMATORS, blobs, make

X, TRUTH = blobs()
# Overlapping, and on a grid of 1/8 that float32 holds exactly at 400,000.
CLOSE = {width: np.round(blobs(width, apart=5 / width**0.5)[0] * 8) / 8 for width in (2, 64)}
GRAPH_METHODS = ["GraphDPC", "NGMM"]


@pytest.fixture(params=ESTIMATORS)
def name(request):
    return request.param


@pytest.fixture
def new(name, backend_name):
    """Build each estimator on each backend."""
    return lambda *count, **parameters: make(name, *count, backend=backend_name, **parameters)


def assert_sound(model, rows):
    """Every row has a label and a finite density, and equal rows share their label."""
    assert model.labels_.shape == model.density_.shape == (len(rows),)
    assert np.isfinite(model.density_).all()
    assert set(model.labels_) - {-1} == set(range(model.n_clusters_))
    assert model.n_clusters_ >= 1
    _, first, inverse = np.unique(rows, axis=0, return_index=True, return_inverse=True)
    assert_array_equal(model.labels_, model.labels_[first][inverse.ravel()])
    assert_array_equal(model.predict(rows), model.labels_)


def assert_finds_the_blobs(labels, truth=TRUTH):
    """All but a few rows, which a method may call noise, have their blob's label."""
    assert_array_equal(labels[labels >= 0], truth[labels >= 0])
    assert (labels >= 0).mean() > 0.9


@pytest.mark.parametrize("value", [np.nan, np.inf, -np.inf])
def test_values_that_are_not_finite(new, value):
    bad = X.copy()
    bad[[17, 40, 41], [1, 0, 1]] = value
    for call in (new().fit, new().fit(X).predict):
        with pytest.raises(ValueError, match=r"3 values.*row 17, column 1"):
            call(bad)


@pytest.mark.parametrize(
    "rows",
    [X[:0], X[:, :0], X[:, 0], X[None], [["a", "b"]], X + 1j, pd.DataFrame({"a": ["x"], "b": [1]})],
    ids=["no rows", "no columns", "1-D", "3-D", "text", "complex", "text in a frame"],
)
def test_input_of_the_wrong_kind(name, rows):
    with pytest.raises(ValueError, match="Expected"):
        make(name).fit(rows)


@pytest.mark.parametrize("n_columns", [1, 2, 64])
@pytest.mark.parametrize("n_rows", [1, 2, 3])
def test_very_few_rows(new, name, n_rows, n_columns):
    rows = blobs(n_columns)[0][:n_rows]
    assert_sound(new().fit(rows), rows)
    if name in COUNTED:
        assert sorted(new(n_rows).fit_predict(rows)) == list(range(n_rows))
        with pytest.raises(ValueError, match="distinct row"):
            new(n_rows + 1).fit(np.vstack([rows, rows]))


@pytest.mark.parametrize("name", GRAPH_METHODS)
def test_more_neighbours_than_rows(new):
    rows = X[:30]
    assert_array_equal(
        new(n_neighbors=500).fit_predict(rows), new(n_neighbors=29).fit_predict(rows)
    )


def test_one_column(new):
    assert_finds_the_blobs(new(3).fit_predict(X[:, :1]))


@pytest.mark.parametrize("scale", [None, "minmax", "standard"])
def test_a_constant_column(new, scale):
    assert_finds_the_blobs(new(3, scale=scale).fit_predict(np.insert(X, 1, 7.0, axis=1)))


@pytest.mark.parametrize("n_columns", [2, 64])
def test_all_rows_equal(new, n_columns):
    rows = np.full((50, n_columns), 3.0)
    model = new().fit(rows)
    assert_sound(model, rows)
    assert not model.labels_.any()


@pytest.mark.parametrize(
    "rows",
    [np.vstack([X, np.tile(X[0], (300, 1))]), np.indices((15, 15)).reshape(2, -1).T],
    ids=["half the rows equal", "an integer grid"],
)
def test_ties(new, rows):
    assert_sound(new().fit(rows), rows)


def test_whole_weights_are_repeats(new):
    weights = np.random.default_rng(0).integers(1, 5, len(X))
    assert_array_equal(
        np.repeat(new().fit_predict(CLOSE[2], sample_weight=weights), weights),
        new().fit_predict(np.repeat(CLOSE[2], weights, axis=0)),
    )


@pytest.mark.parametrize(
    "weights",
    [np.r_[-1, np.ones(299)], np.r_[np.nan, np.ones(299)], np.r_[np.inf, np.ones(299)], [0] * 300],
    ids=["negative", "nan", "infinite", "all zero"],
)
def test_bad_weights(new, weights):
    with pytest.raises(ValueError, match="sample_weight"):
        new().fit(X, sample_weight=weights)


def test_another_order_thread_count_or_run(new):
    rows, order = CLOSE[2], np.random.default_rng(0).permutation(len(X))
    model = new(n_jobs=1)
    labels = model.fit_predict(rows)
    assert_array_equal(model.fit_predict(rows), labels)
    assert_array_equal(new(n_jobs=3).fit_predict(rows[order]), labels[order])


@pytest.mark.parametrize("n_columns", [2, 64])
@pytest.mark.parametrize(
    "offset", [np.float32(400_000), np.float64(1e12), np.int64(1_700_000_000_000_000_000)], ids=str
)
def test_a_large_offset(new, n_columns, offset):
    rows = (CLOSE[n_columns] * (8 if offset.dtype.kind == "i" else 1)).astype(offset.dtype)
    model = new().fit(rows + offset)
    assert_array_equal(model.labels_, new().fit_predict(rows))
    assert_array_equal(model.predict(rows + offset), model.labels_)


@pytest.mark.parametrize("library", [pd, pl])
def test_timestamps_beside_floats_in_a_frame(name, library):
    rows = CLOSE[2] * 8
    times = rows[:, 0].astype(np.int64) + 1_700_000_000_000_000_000
    frame = library.DataFrame({"time": times, "level": rows[:, 1]})
    model = make(name).fit(frame)
    assert_array_equal(model.labels_, make(name).fit_predict(rows))
    assert_array_equal(model.predict(frame[100:]), model.labels_[100:])


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("n_columns", [2, 64])
@pytest.mark.parametrize("factor", [1e-30, 1e30])
def test_tiny_and_huge_values(new, name, factor, n_columns, dtype):
    rows = blobs(n_columns, apart=5 / n_columns**0.5)[0]
    labels = new().fit_predict((rows * factor).astype(dtype))
    assert_array_equal(labels, new().fit_predict(rows.astype(dtype)))


@pytest.mark.parametrize("n_columns", [2, 64])
@pytest.mark.parametrize("apart", [14, 6])
def test_one_far_point(new, n_columns, apart):
    rows = blobs(n_columns, apart=apart)[0]
    labels = new(scale=None).fit_predict(np.vstack([rows, np.full(n_columns, 3e7)]))
    assert_array_equal(labels[:-1], new(scale=None).fit_predict(rows))


@pytest.mark.parametrize("n_columns", [2, 64])
def test_layouts_in_memory(new, n_columns, tmp_path):
    rows = CLOSE[n_columns]
    np.save(tmp_path / "rows.npy", rows)
    labels = new().fit_predict(rows)
    for layout in (
        np.broadcast_to(rows, rows.shape),  # read-only
        np.repeat(rows, 2, axis=1)[:, ::2],
        np.asfortranarray(rows),
        np.load(tmp_path / "rows.npy", mmap_mode="r"),
        rows.astype(">f8"),
        rows.tolist(),
    ):
        assert_array_equal(new().fit_predict(layout), labels)
        assert_array_equal(layout, np.load(tmp_path / "rows.npy"))


@pytest.mark.parametrize("n_columns", [2, 64])
@pytest.mark.parametrize("dtype", [bool, np.int8, np.uint8, np.int32, np.uint64, np.float16])
def test_other_number_types(new, dtype, n_columns):
    rows = (CLOSE[n_columns] * 8).clip(0, 127).astype(dtype)
    assert_array_equal(new().fit_predict(rows), new().fit_predict(rows.astype(float)))


@pytest.mark.parametrize("kind", [sparse.csr_matrix, sparse.coo_array])
def test_sparse_features(name, kind):
    with pytest.raises(TypeError, match="TruncatedSVD"):
        make(name).fit(kind(X))


def test_a_zero_row_has_no_direction(new):
    with pytest.raises(ValueError, match=r"(?i)row 7\b.*zero"):
        new(metric="cosine").fit(np.insert(X, 7, 0, axis=0))


def test_degrees_for_radians(new):
    with pytest.raises(ValueError, match=r"(?i)row 7\b.*degrees"):
        new(metric="haversine").fit(np.insert(np.radians(X), 7, [51.5, 0.1], axis=0))


def test_a_precomputed_matrix(new):
    model = new(3, metric="precomputed").fit(cdist(X, X))
    assert_finds_the_blobs(model.labels_)
    assert_array_equal(model.predict(cdist(X[:20], X)), model.labels_[:20])


@pytest.mark.parametrize("name", GRAPH_METHODS)
def test_a_precomputed_graph_in_pieces(new):
    graph = kneighbors_graph(X, 10, mode="distance")
    assert sparse.csgraph.connected_components(graph)[0] == 3
    assert_finds_the_blobs(new(3, metric="precomputed").fit_predict(graph))
    for count in (1, 2, 5):
        assert new(count, metric="precomputed").fit_predict(graph).max() == count - 1


def test_a_bad_precomputed_matrix(new):
    with pytest.raises(ValueError, match="square"):
        new(metric="precomputed").fit(cdist(X[:5], X))
    with pytest.raises(ValueError, match=r"(?i)negative"):
        new(metric="precomputed").fit(-cdist(X, X))


def test_a_large_min_cluster_size_takes_no_more_memory():
    rows = blobs(sizes=(9000, 6000, 5000))[0]

    def peak_bytes(size):
        tracemalloc.start()
        try:
            make("GraphDPC", min_cluster_size=size, n_jobs=1).fit(rows)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    make("GraphDPC").fit(rows)  # compiling takes memory too
    assert peak_bytes(4000) < 1.2 * peak_bytes(20)


@pytest.mark.skipif(not os.environ.get("GPUDPC_TEST_LARGE"), reason="set GPUDPC_TEST_LARGE to run")
def test_over_two_billion_values(name):
    """The last rows lie beyond value 2**31, and are the only ones of their cluster."""
    distinct = (blobs(1024, apart=8)[0] * 4 + 64).astype(np.uint8)[np.argsort(TRUTH)]
    repeats = np.where(np.sort(TRUTH) < 2, 2**21 // 220 + 1, 1000)
    labels = make(name, 3).fit_predict(np.repeat(distinct, repeats, axis=0))
    expected = make(name, 3).fit_predict(distinct, sample_weight=repeats)
    assert_array_equal(labels, np.repeat(expected, repeats))


def test_too_many_rows(new):
    with pytest.raises((ValueError, MemoryError), match=r"[\d,]{12} bytes"):
        new().fit(np.broadcast_to(X[0], (2**31, 2)))


def test_a_job_beyond_the_memory_limit_does_not_start(new, monkeypatch):
    model = new(memory_limit="20kB")
    monkeypatch.setattr(type(model), "_analyse", None)
    with pytest.raises(MemoryError, match=r"\d bytes"):
        model.fit(blobs(sizes=(1000, 1000))[0])


@pytest.mark.parametrize(
    ("name", "option", "allowed"),
    [
        *((name, "backend", "gpu") for name in ESTIMATORS),
        *((name, "scale", "minmax") for name in ESTIMATORS),
        *((name, "metric", "haversine") for name in ESTIMATORS),
        *((name, "neighbors", "approximate") for name in ESTIMATORS),
        ("NGMM", "similarity", "sum"),
        ("NGMM", "geodesics", "cugraph"),
        ("DPC", "density", "fuzzy"),
        ("DPC", "score", "comparative"),
    ],
)
def test_an_unknown_option(name, option, allowed):
    with pytest.raises(ValueError, match=f"{option}.*{allowed}.*other"):
        make(name, **{option: "other"}).fit(X)


def test_ctrl_c_stops_a_fit_and_spoils_nothing(name, monkeypatch):
    model = make(name, n_jobs=2).fit(X)
    labels = model.labels_.copy()
    with monkeypatch.context() as patch:
        patch.setattr(progress, "advance", lambda _: signal.raise_signal(signal.SIGINT))
        with pytest.raises(KeyboardInterrupt):
            model.fit(blobs(sizes=(20_000, 20_000))[0])
    assert_array_equal(model.labels_, labels)
    assert_array_equal(model.predict(X), labels)


def fit_labels(name, seed):
    return make(name, n_jobs=2).fit_predict(blobs(seed=seed, sizes=(2000, 1000), apart=3)[0])


def test_fits_on_several_threads(name):
    with ThreadPoolExecutor(3) as pool:
        found = list(pool.map(fit_labels, [name] * 3, range(3)))
    assert_array_equal(found, [fit_labels(name, seed) for seed in range(3)])


@pytest.mark.skipif(not hasattr(os, "fork"), reason="this system cannot fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_fit_after_a_fork(name):
    labels = fit_labels(name, 0)
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as pool:
        assert_array_equal(pool.submit(fit_labels, name, 0).result(timeout=120), labels)


def test_a_fit_inside_joblib(name):
    models = joblib.Parallel(2)(joblib.delayed(make(name).fit)(rows) for rows in (X, CLOSE[2]))
    assert_array_equal(models[1].labels_, make(name).fit_predict(CLOSE[2]))


class Trap:
    """Makes a folder if it is ever unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


def test_a_cut_off_model_file(name, tmp_path):
    make(name).fit(X).save(path := tmp_path / "model.npz")
    whole = path.read_bytes()
    for size in (0, 10, len(whole) // 2, len(whole) - 1):
        path.write_bytes(whole[:size])
        with pytest.raises(ValueError, match=r"model\.npz"):
            gpudpc.load(path)


def test_a_foreign_model_file_runs_no_code(tmp_path):
    make("DPC").fit(X).save(path := tmp_path / "model.npz")
    with np.load(path) as saved:
        traps = dict.fromkeys(saved.files, np.array([Trap(tmp_path / "ran")]))
    for write in (
        lambda: np.savez(path, X=X),
        lambda: np.savez(path, **traps),
        lambda: joblib.dump(Trap(tmp_path / "ran"), path),
    ):
        write()
        with pytest.raises(ValueError, match=r"model\.npz"):
            gpudpc.load(path)
    assert not (tmp_path / "ran").exists()


def test_a_newer_model_file(tmp_path, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr("gpudpc.model_file.VERSION", 999)
        make("DPC").fit(X).save(tmp_path / "model.npz")
    with pytest.raises(ValueError, match="999"):
        gpudpc.load(tmp_path / "model.npz")
