"""The sections of `bench.gpu` that check results. Each yields (passed, what)."""

import importlib.util
import os
import shutil
import subprocess
import sys

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.metrics import adjusted_rand_score

import gpudpc
from bench.jobs import METHODS, K
from bench.workloads import N_CLUSTERS, blobs, duplicates, embeddings, outlier
from gpudpc.backend.switch import open_backend
from gpudpc.cuda.probe import describe_device
from gpudpc.training import index_rows

FEWEST_ROWS = 500
# CuPy's pool hands out parts of large blocks, inside which a sanitizer sees no stray access.
_UNPOOLED_PYTEST = (
    "import sys, cupy, pytest; cupy.cuda.set_allocator(None); sys.exit(pytest.main(sys.argv[1:]))"
)
_KERNEL_TESTS = (
    "tests/test_backend.py",
    "tests/test_backend_search.py",
    "tests/test_gpu_equals_cpu.py::test_functions_give_the_same_bits",
    "tests/test_gpu_equals_cpu.py::test_device_input_gets_device_results",
    *("-k", "not [cpu and not InterfaceArray and not PackedArray"),
)


def scaled(n, scale):
    return max(FEWEST_ROWS, round(n * scale))


def fit(method, X, backend="gpu", **options):
    if method == "NGMM":
        options["n_clusters"] = N_CLUSTERS
    return getattr(gpudpc, method)(backend=backend, **options).fit(X)


def describe(X):
    return f"{len(X):,} x {X.shape[1]}"


def _succeeds(*command):
    """Run tests that refuse to fall back on the stand-in."""
    environment = os.environ | {"GPUDPC_TEST_REAL_GPU": "1"}
    return subprocess.run(command, env=environment).returncode == 0


def tests(scale):
    """The whole suite. With a GPU it compares the backends on every labelled set that is there."""
    workers = ("-n", str(min(8, os.cpu_count()))) if importlib.util.find_spec("xdist") else ()
    yield _succeeds(sys.executable, "-m", "pytest", "-q", "-rsfE", *workers), "the test suite"


def sanitizer(scale):
    """The kernels' tests under compute-sanitizer."""
    program = shutil.which("compute-sanitizer") or shutil.which(
        "compute-sanitizer", path=os.environ.get("CUDA_PATH", "/usr/local/cuda") + "/bin"
    )
    if program is None:
        yield False, "compute-sanitizer, from the CUDA Toolkit, is not installed"
        return
    pytest = (sys.executable, "-c", _UNPOOLED_PYTEST, "-q", *_KERNEL_TESTS)
    for tool in ("memcheck", "racecheck"):
        options = ("--tool", tool, "--error-exitcode", "1", "--report-api-errors", "no")
        yield _succeeds(program, *options, *pytest), f"compute-sanitizer's {tool}"


def compare(scale):
    """The GPU against the CPU, at sizes that the tests do not reach."""
    for make, n, d in (
        (blobs, 2_000_000, 2),
        (duplicates, 1_000_000, 3),
        (blobs, 200_000, 8),
        (outlier, 100_000, 32),
        (embeddings, 100_000, 128),
        (embeddings, 30_000, 1024),
    ):
        X, _ = make(scaled(n, scale), d)
        ours, theirs = (gpudpc.knn(X, K, backend=backend) for backend in ("gpu", "cpu"))
        same = all(map(np.array_equal, ours, theirs))
        yield same, f"identical exact neighbours, {make.__name__} {describe(X)}"
    for make, n, d in ((embeddings, 100_000, 128), (blobs, 10_000_000, 2)):
        X, _ = make(scaled(n, scale), d)
        for method in METHODS:
            ari = adjusted_rand_score(*(fit(method, X, on).labels_ for on in ("gpu", "cpu")))
            yield ari >= 0.999, f"ARI {ari:.6f} against the CPU, {method} {describe(X)}"


def repeats(scale):
    """Ten runs give the same bits. A race between threads would show here."""
    for make, n, d in (
        (blobs, 1_000_000, 2),
        (duplicates, 1_000_000, 2),
        (embeddings, 100_000, 64),
    ):
        X, _ = make(scaled(n, scale), d)
        for method in METHODS:
            models = (fit(method, X) for _ in range(10))
            runs = {(model.labels_.tobytes(), model.density_.tobytes()) for model in models}
            yield len(runs) == 1, f"the same bits ten times, {method} {make.__name__} {describe(X)}"


def sizes(scale):
    """Past 65,535 blocks of 64 threads, and past 2^31 values in the lists and in the input."""
    for make, n, d, k in (
        (blobs, 4_194_241, 2, K),
        (blobs, 100_000_000, 2, K),
        (blobs, 17_000_000, 2, 128),
        (embeddings, 2_800_000, 768, K),
    ):
        X, y = make(scaled(n, scale), d)
        yield _sample_is_exact(X, k), f"a sample's {k} exact neighbours, {describe(X)}"
        if k == K:
            # Overlapping Gaussians allow about 0.99; labels read from a wrong offset give far less.
            step = len(X) // 1_000_000 + 1
            ari = adjusted_rand_score(y[::step], fit("GraphDPC", X).labels_[::step])
            yield ari >= 0.9, f"ARI {ari:.4f} against the truth, GraphDPC {describe(X)}"


def _sample_is_exact(X, k):
    """Compare some points' lists with SciPy's distances, which have the same bits.

    This asks the index, since `gpudpc.knn` would need the memory for a second copy of the lists.
    """
    gpu = open_backend("gpu")
    index, training, _ = index_rows(gpu, X, None, lambda n, d: 12 * k)
    picks = np.linspace(0, index.size - 1, 6).astype(int)
    distances, positions = (gpu.to_host(part[gpu.asarray(picks)]) for part in index.knn(k))
    rows, step = gpu.to_host(training.first_rows), (1 << 24) // X.shape[1]
    blocks = (X[rows[start : start + step]] for start in range(0, len(rows), step))
    apart = np.hstack([cdist(X[rows[picks]], block) for block in blocks])
    apart[range(len(picks)), picks] = np.inf
    nearest = np.sort(np.partition(apart, k, axis=1)[:, :k], axis=1)
    listed = np.take_along_axis(apart, positions, axis=1)
    return np.array_equal(distances, nearest) and np.array_equal(listed, nearest)


def memory(scale):
    """A limit below the input's size, a limit that is too low, and a device that is full."""
    import cupy

    X, _ = embeddings(scaled(400_000, scale), 1024)
    labels = fit("GraphDPC", X).labels_
    limit = max(X.nbytes * 3 // 4, 19_000_000)
    limited = fit("GraphDPC", X, memory_limit=limit).labels_
    what = f"the same labels within {limit:,} bytes, for an input of {X.nbytes:,}"
    yield np.array_equal(limited, labels), what

    def refusal(**options):
        try:
            fit("GraphDPC", X, **options)
        except MemoryError as error:
            return str(error) or "MemoryError"
        return None

    message = refusal(memory_limit=1000)
    yield message is not None, f"a limit of 1,000 bytes is refused: {message}"
    # A limit above what is free lets the job start, so that it runs out on the way.
    pool = cupy.get_default_memory_pool()
    pool.free_all_blocks()
    pool.set_limit(size=pool.used_bytes() + X.nbytes // 2)
    try:
        message = refusal(memory_limit=10 * describe_device().total_bytes)
    finally:
        pool.set_limit(size=0)
    yield message is not None, f"running out of device memory is a MemoryError: {message}"
    yield np.array_equal(fit("GraphDPC", X).labels_, labels), "the same labels afterwards"
