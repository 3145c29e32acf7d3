"""What the cuGraph engine assumes of pylibcugraph. On a GPU these run on the real library."""

import sys

import numpy as np
import pytest
from scipy import sparse

from gpudpc import NGMM, geodesic_distances
from gpudpc.backend.paths import Graph

pytest_plugins = ["tests.engines"]

UNREACHED = np.finfo(np.float64).max


@pytest.fixture
def search(cupy, pylibcugraph):
    """Search the chain 0 -> 1 -> 2 -> 3, beside a vertex with no edge."""

    def run(lengths, source=0, cutoff=np.inf, predecessors=True):
        handle = pylibcugraph.ResourceHandle()
        graph = pylibcugraph.SGGraph(
            handle,
            pylibcugraph.GraphProperties(is_symmetric=False, is_multigraph=False),
            cupy.arange(3, dtype=np.int32),
            cupy.arange(1, 4, dtype=np.int32),
            weight_array=lengths,
            store_transposed=False,
            renumber=False,
            vertices_array=cupy.arange(5, dtype=np.int32),
        )
        vertices, found, _ = pylibcugraph.sssp(handle, graph, source, cutoff, predecessors, False)
        return found.get()[np.argsort(vertices.get())].tolist()

    return run


def test_edges_are_directed_and_may_have_no_length(cupy, search):
    assert search(cupy.asarray([1.0, 0.0, 2.0]), 1) == [UNREACHED, 0, 0, 2, UNREACHED]


def test_the_cutoff_is_strict(cupy, search):
    lengths = cupy.asarray([1.0, 1.0, 1.0])
    assert search(lengths, cutoff=2.0)[2] == UNREACHED
    assert search(lengths, cutoff=float(np.nextafter(2, 3)))[2] == 2


def test_bad_calls_are_refused(cupy, search):
    with pytest.raises(TypeError, match="__cuda_array_interface__"):
        search(np.ones(3))
    with pytest.raises(ValueError, match="compute_predecessors"):
        search(cupy.ones(3), predecessors=False)
    with pytest.raises(ValueError, match="ert"):
        search(cupy.ones(3), source=5)


def test_the_stand_in_refuses_what_would_hang_or_mislead(standin, search):
    for lengths in (standin.zeros(3), standin.ones(6)[::2], standin.full(3, np.inf)):
        with pytest.raises(standin.HazardError):
            search(lengths)


def test_many_sources_share_a_call_within_the_budget(gpu, pylibcugraph, monkeypatch):
    sizes, real = [], pylibcugraph.sssp

    def sssp(*arguments):
        results = real(*arguments)
        sizes.append(len(results[0]))
        return results

    monkeypatch.setattr(pylibcugraph, "sssp", sssp)
    gpu.memory = 500_000
    ring = (np.arange(101), np.roll(np.arange(100, dtype=np.int32), -1), np.ones(100))
    sources = gpu.asarray(np.arange(100), np.int32)
    found = gpu.paths.engine("cugraph").distances(Graph(*map(gpu.asarray, ring)), sources, np.inf)
    np.testing.assert_array_equal(found.get(), (np.arange(100) - np.arange(100)[:, None]) % 100)
    assert 1 < len(sizes) < 20
    assert max(sizes) * 256 <= gpu.memory


def test_a_missing_library_is_named(cupy, monkeypatch):
    monkeypatch.setitem(sys.modules, "pylibcugraph", None)
    with pytest.raises(RuntimeError, match=r"pylibcugraph.*pip install"):
        NGMM(2, backend="gpu", geodesics="cugraph").fit(np.eye(5))
    with pytest.raises(RuntimeError, match="pylibcugraph"):
        geodesic_distances(sparse.eye_array(3), geodesics="cugraph", backend="gpu")
