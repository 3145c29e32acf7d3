"""Whole jobs give the same answer on the GPU as on the CPU, from host or device input."""

import os
import pickle
import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist

import gpudpc
from bench.workloads import blobs
from tests.conftest import SHARED_DATA, has_real_gpu
from tests.foreign import InterfaceArray, PackedArray

pytestmark = pytest.mark.usefixtures("cupy")

METHODS = {
    "GraphDPC": ("GraphDPC", {}),
    "NGMM": ("NGMM", {}),
    "DPC": ("DPC", {}),
    "FCDPC": ("FCDPC", {}),
    "DCMDPC": ("DCMDPC", {}),
}
VARIANTS = METHODS | {
    "GraphDPC with noise": ("GraphDPC", {"noise": True, "n_clusters": 4}),
    "NGMM by sums": ("NGMM", {"similarity": "sum", "n_clusters": 4}),
    "CDPC with noise": ("DPC", {"density": "cutoff", "score": "comparative", "noise": True}),
}
SOME_SETS = ["papers/iris", "papers/flame", "papers/compound", "papers/soybean", "papers/wdbc"]
ALL_SETS = [
    f"{group}/{path.stem}"
    for group in ("papers", "shapes", "real")
    for path in sorted(SHARED_DATA.glob(f"{group}/*.npz"))
]


def clumps(n, d, seed=0):
    rng = np.random.default_rng(seed)
    return rng.normal(size=(5, d))[rng.integers(5, size=n)] * 9 / d**0.5 + rng.normal(size=(n, d))


def grid():
    points = np.indices((18, 18)).reshape(2, -1).T
    return np.concatenate([points, points[::2] + 30])


# Each gives the rows, their weights and the estimator's options.
CASES = {
    "plane": lambda: (clumps(700, 2).astype(np.float32), None, {}),
    "many rows": lambda: (blobs(22_000, 2)[0], None, {}),
    "grid": lambda: (grid(), None, {}),
    "duplicates": lambda: (clumps(900, 3).round(), None, {"scale": "standard"}),
    "weights": lambda: (clumps(500, 2).round(1), np.arange(500) % 4 / 3, {}),
    "wide": lambda: (clumps(500, 70).astype(np.float32) + 4e5, None, {}),
    "approximate": lambda: (clumps(900, 20), None, {"neighbors": "approximate"}),
    "cosine": lambda: (clumps(400, 20), None, {"metric": "cosine"}),
    "haversine": lambda: (clumps(400, 2) / 30, None, {"metric": "haversine"}),
    "precomputed": lambda: (cdist(*[clumps(200, 2)] * 2), None, {"metric": "precomputed"}),
    "six rows": lambda: (clumps(6, 2), None, {}),
}


def make(method, backend, **options):
    name, parameters = VARIANTS[method]
    return getattr(gpudpc, name)(backend=backend, **parameters, **options)


def assert_same_model(gpu, cpu):
    assert (gpu.backend_, cpu.backend_) == ("gpu", "cpu")
    names = {name for name in vars(cpu) if name.endswith("_")}
    assert names == {name for name in vars(gpu) if name.endswith("_")}
    for name in sorted(names - {"backend_"}):
        ours, theirs = getattr(gpu, name), getattr(cpu, name)
        assert type(ours) is type(theirs), name
        if np.asarray(theirs).dtype.kind == "f":
            assert_allclose(ours, theirs, rtol=1e-9, atol=1e-300, err_msg=name, strict=True)
        else:
            assert_array_equal(ours, theirs, name, strict=True)


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("method", VARIANTS)
def test_estimators_on_generated_data(method, case):
    X, weights, options = CASES[case]()
    gpu, cpu = (make(method, on, **options).fit(X, sample_weight=weights) for on in ("gpu", "cpu"))
    assert_same_model(gpu, cpu)
    new = (X[:40] + X[1:41]) / 2 if len(X) > 40 else X
    assert_array_equal(gpu.predict(new), cpu.predict(new), strict=True)
    assert_allclose(gpu.predict_proba(new), cpu.predict_proba(new), atol=1e-9)
    if hasattr(cpu, "recut"):
        assert_same_model(gpu.recut(3), cpu.recut(3))


@pytest.mark.parametrize("name", ALL_SETS if has_real_gpu() else SOME_SETS)
@pytest.mark.parametrize("method", METHODS)
def test_labels_on_labelled_sets(shared_data, method, name):
    X, _ = shared_data(name)
    assert_array_equal(make(method, "gpu").fit_predict(X), make(method, "cpu").fit_predict(X))


@pytest.mark.parametrize("case", ["plane", "grid", "duplicates", "wide"])
def test_functions_give_the_same_bits(case):
    X = CASES[case]()[0]

    def results(backend):
        graph = gpudpc.mutual_neighbor_graph(X, 7, backend=backend)
        return (
            *gpudpc.knn(X, 7, backend=backend),
            *gpudpc.knn(X, 7, backend=backend, neighbors="approximate"),
            gpudpc.distance_matrix(X[:50], X, backend=backend),
            *(graph.indptr, graph.indices, graph.data),
            gpudpc.geodesic_distances(graph, range(20), geodesics="native", backend=backend),
        )

    for ours, theirs in zip(results("gpu"), results("cpu"), strict=True):
        assert_array_equal(ours, theirs, strict=True)


@pytest.mark.parametrize("method", METHODS)
def test_wide_rows_that_exceed_the_memory_limit_stream_from_the_host(method):
    X = clumps(100, 10_000).astype(np.float32)
    limited = make(method, "gpu", memory_limit="20MB").fit(X)
    assert isinstance(limited._fitted().index.points, np.ndarray)
    assert_array_equal(limited.labels_, make(method, "cpu").fit_predict(X))


@pytest.mark.parametrize("kind", [lambda x: x, InterfaceArray, PackedArray])
@pytest.mark.parametrize("d", [2, 20])
@pytest.mark.parametrize("method", METHODS)
def test_device_input_gets_device_results(cupy, method, d, kind):
    X, weights = clumps(300, d).astype(np.float32), np.arange(300.0) % 3
    sent = cupy.asarray(X)
    gpu = make(method, "gpu").fit(kind(sent), sample_weight=kind(cupy.asarray(weights)))
    cpu = make(method, "cpu").fit(X, sample_weight=weights)
    for ours, theirs in (
        (gpu.labels_, cpu.labels_),
        (gpu.cluster_centers_, cpu.cluster_centers_),
        (gpu.predict(kind(sent)), cpu.labels_),
        (gpudpc.knn(kind(sent), 3)[1], gpudpc.knn(X, 3, backend="cpu")[1]),
        (gpudpc.distance_matrix(kind(sent)), gpudpc.distance_matrix(X, backend="cpu")),
    ):
        assert isinstance(ours, cupy.ndarray)
        assert_array_equal(ours.get(), theirs)
    assert_array_equal(sent.get(), X)


@pytest.mark.parametrize("method", METHODS)
def test_device_input_is_not_copied_to_the_host(standin, method):
    X = standin.asarray(blobs(60_000 if method == "GraphDPC" else 22_000, 2)[0])  # above samples
    make(method, "gpu").fit(PackedArray(X)).predict(X)
    assert standin.usage.largest_download < len(X)


def test_a_model_from_the_gpu_works_where_there_is_no_cupy(cupy, tmp_path):
    expected = []
    for d in (2, 20):
        np.save(tmp_path / f"{d}.npy", new := clumps(100, d, seed=1))
        for method in METHODS:
            model = make(method, "gpu").fit(cupy.asarray(clumps(300, d)))
            model.save(tmp_path / f"{d}-{method}.npz")
            (tmp_path / f"{d}-{method}.pickle").write_bytes(pickle.dumps(model))
            expected += [model.predict(new)] * 2
    code = f"""
import pickle, sys
sys.modules["cupy"] = None
import numpy as np, gpudpc
np.save("labels.npy", [
    model.predict(np.load(f"{{d}}.npy")) for d in (2, 20) for method in {list(METHODS)}
    for model in (
        gpudpc.load(f"{{d}}-{{method}}.npz"), pickle.load(open(f"{{d}}-{{method}}.pickle", "rb"))
    )
])"""
    environment = os.environ | {"GPUDPC_BACKEND": "auto"}
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, env=environment, check=True)
    assert_array_equal(np.load(tmp_path / "labels.npy"), expected)
