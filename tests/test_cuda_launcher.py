"""The launcher's checks, the probe, transfers and the memory budget."""

import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from gpudpc.backend.switch import open_backend
from gpudpc.cuda import probe
from tests.foreign import InterfaceArray, PackedArray


@pytest.fixture
def launch(cupy):
    from gpudpc.cuda.launcher import launch

    return launch


@pytest.fixture
def arguments(cupy):
    """Good arguments of `segments.minimum`."""
    groups = cupy.asarray(np.array([0, 1, 0, 1], np.int32))
    return {"values": cupy.arange(4.0) + 3, "n": 4, "groups": groups, "least": cupy.full(2, 9.0)}


def test_a_kernel_gets_scalars_of_its_own_types(launch, arguments):
    for n in (4, np.int16(4), np.uint64(4)):
        arguments["least"].fill(9)
        launch("segments.minimum", 4, *(arguments | {"n": n}).values())
        assert arguments["least"].tolist() == [3, 4]


def test_no_threads_is_no_launch(launch, arguments):
    launch("segments.minimum", 0, *arguments.values())
    assert arguments["least"].tolist() == [9, 9]


@pytest.mark.parametrize(
    ("name", "spoil", "error"),
    [
        ("groups", lambda x, xp: x.astype(np.int64), "groups .* of int, not .* of int64"),
        ("groups", lambda x, xp: x.get(), "groups .* not a host ndarray"),
        ("values", lambda x, xp: x.astype(np.float32), "of Value, not"),
        ("values", lambda x, xp: x.astype(np.float16), "of Value, not .* float16"),
        ("values", lambda x, xp: 3.0, "values .* not a host float"),
        ("n", lambda x, xp: 4.0, "n of .* a host long long, not a host float"),
        ("n", lambda x, xp: xp.asarray(4), "n of .* not a device array"),
    ],
)
def test_wrong_types_are_refused(launch, arguments, cupy, name, spoil, error):
    arguments[name] = spoil(arguments[name], cupy)
    with pytest.raises(TypeError, match=error):
        launch("segments.minimum", 4, *arguments.values())


def test_wrong_counts_strides_and_sizes_are_refused(launch, arguments):
    values, n, groups, least = arguments.values()
    with pytest.raises(TypeError, match=r"takes 4 arguments \(values, n, groups, least\), not 3"):
        launch("segments.minimum", 4, values, n, groups)
    with pytest.raises(ValueError, match=r"groups .* is strided"):
        launch("segments.minimum", 2, values, 2, groups[::2], least)
    for n_threads in (-1000, 2**40):
        with pytest.raises(ValueError, match="cannot run on"):
            launch("segments.minimum", n_threads, *arguments.values())
    for hops in (2**31, np.int64(2**31)):
        with pytest.raises(OverflowError):
            launch("forests.jump", 4, groups, 4, hops)


def test_an_array_of_another_gpu_is_refused(launch, arguments, cupy, monkeypatch):
    monkeypatch.setattr(cupy.cuda.runtime, "getDevice", lambda: 7)
    with pytest.raises(ValueError, match="but GPU 7 is current"):
        launch("segments.minimum", 4, *arguments.values())


def test_the_probe_accepts_and_describes_a_device(cupy):
    assert probe.find_problem() is None
    name, free, total = probe.describe_device()
    assert name
    assert 0 < free <= total


def test_the_probe_needs_no_cupy_and_says_how_to_get_it():
    code = (
        "import sys; sys.modules['cupy'] = None; from gpudpc.cuda import probe; "
        "print(probe.find_problem()); print(probe.find_cugraph_problem())"
    )
    lines = subprocess.check_output([sys.executable, "-c", code], text=True).splitlines()
    assert len(lines) == 2
    assert all("CuPy is not installed" in line and '".[cuda13]"' in line for line in lines)


def fail(*arguments, **keywords):
    raise RuntimeError("\n=====\nthe cause\nand details")


@pytest.mark.parametrize(
    ("name", "value", "problem"),
    [
        ("__version__", "13.6.0", "CuPy 13.6.0 is too old"),
        ("cuda", SimpleNamespace(runtime=SimpleNamespace(getDeviceCount=fail)), "no device"),
        ("zeros", fail, r"cannot run a test kernel or cuBLAS \(the cause\)"),
    ],
)
def test_an_unusable_gpu_is_one_clear_line(cupy, monkeypatch, name, value, problem):
    probe._try_device.cache_clear()
    monkeypatch.delenv("GPUDPC_BACKEND", raising=False)
    with monkeypatch.context() as broken:
        broken.setattr(cupy, name, value)
        with pytest.raises(RuntimeError, match=rf"\A[^\n]*{problem}[^\n]*\Z"):
            open_backend("gpu")
        assert open_backend("auto").name == "cpu"
    assert open_backend("auto").name == "gpu"


def test_missing_cugraph_names_its_extra(cupy, monkeypatch):
    monkeypatch.setitem(sys.modules, "pylibcugraph", None)
    assert '".[cugraph13]"' in probe.find_cugraph_problem()


@pytest.mark.parametrize("foreign", [InterfaceArray, PackedArray])
def test_other_libraries_device_arrays_are_not_copied(gpu, foreign):
    array = gpu.xp.arange(6.0).reshape(2, 3)
    assert gpu.asarray(foreign(array), np.float64).data.ptr == array.data.ptr
    assert_array_equal(gpu.to_host(foreign(array.T)), np.arange(6.0).reshape(2, 3).T)


@pytest.mark.parametrize("dtype", [None, np.float32, np.float64])
def test_a_large_upload_goes_in_pieces(gpu, monkeypatch, dtype):
    monkeypatch.setattr("gpudpc.cuda.transfer._PIECE", 100)
    rows = np.arange(303.0).reshape(101, 3)
    for host in (rows, rows.T, rows.astype(np.float32)[::-2], rows.astype(">f4")):
        expected = host.astype(dtype or host.dtype.newbyteorder("="))
        assert_array_equal(gpu.to_host(gpu.asarray(host, dtype)), expected, strict=True)


def test_the_budget_is_a_share_of_the_free_memory_and_of_the_pools_limit(cupy, monkeypatch):
    pool = SimpleNamespace(free_bytes=lambda: 400, used_bytes=lambda: 100, get_limit=lambda: 0)
    monkeypatch.setattr(cupy, "get_default_memory_pool", lambda: pool)
    monkeypatch.setattr(cupy.cuda.runtime, "memGetInfo", lambda: (600, 5000))
    assert open_backend("gpu").memory == 800
    pool.get_limit = lambda: 600
    assert open_backend("gpu").memory == 400


def test_running_out_of_device_memory_leaves_the_backend_usable(gpu, cupy):
    points = gpu.xp.zeros((int(probe.describe_device().total_bytes ** 0.5), 1))
    with pytest.raises(MemoryError, match=r"Out of memory allocating [\d,]+ bytes"):
        gpu.distance_tile(points, points)
    assert gpu.distance_tile(points[:1], points[:2] + 3).tolist() == [[9, 9]]


def test_searches_and_sums_never_wait_for_the_device(standin, gpu):
    from tests.test_backend_search import new_search, upload

    rng = np.random.default_rng(0)
    search = upload(gpu, new_search(rng, rng.normal(size=(300, 2)), 3, "all"))
    points, positions = search.queries, search.own
    standin.usage.syncs = 0
    gpu.scan(search, positions, points, 0)
    gpu.tree(gpu.take_rows(points, gpu.tree_order(points))).search(search, search.keys)
    gpu.segment_sum(points[:, 0].copy(), gpu.components(300, positions, search.ties), 300)
    assert standin.usage.syncs == 0
