"""Fixtures that give a test each backend: a real GPU if there is one, else a stand-in for it."""

import os
import shutil
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from gpudpc.backend.switch import gpu_problem, open_backend

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


@cache
def has_real_gpu():
    return gpu_problem() is None


def pytest_report_header():
    return "GPU: real" if has_real_gpu() else f"GPU: stand-in, because {gpu_problem()}"


def pytest_configure():
    # Asked before any test has put the stand-in in CuPy's place.
    if not has_real_gpu() and os.environ.get("GPUDPC_TEST_REAL_GPU"):
        raise pytest.UsageError(f"GPUDPC_TEST_REAL_GPU is set, but {gpu_problem()}")


@pytest.fixture
def cupy(monkeypatch):
    """CuPy on a real GPU, or else the stand-in, which `import cupy` finds during this test."""
    if has_real_gpu():
        return sys.modules["cupy"]
    if shutil.which("g++") is None:
        pytest.skip("there is no GPU, and no g++ to run its kernels on the host")
    from tests.standins import cupy

    monkeypatch.setitem(sys.modules, "cupy", cupy)
    for name, value in vars(type(cupy.usage)()).items():
        monkeypatch.setattr(cupy.usage, name, value)
    return cupy


@pytest.fixture
def standin(cupy):
    """The stand-in itself, for a test that reads its counters."""
    if has_real_gpu():
        pytest.skip("this test needs the stand-in, and there is a real GPU")
    return cupy


@pytest.fixture(params=["cpu", "gpu"])
def backend_name(request):
    """The value for a `backend=` parameter."""
    if request.param == "gpu":
        request.getfixturevalue("cupy")
    return request.param


@pytest.fixture
def backend(backend_name):
    return open_backend(backend_name)


@pytest.fixture
def gpu(cupy):
    return open_backend("gpu")


@pytest.fixture(scope="session")
def shared_data():
    """A loader of the labelled sets beside the repository: `X, y = shared_data("papers/iris")`."""

    def load(name):
        path = SHARED_DATA / f"{name}.npz"
        if not path.exists():
            pytest.skip(f"the data set {name} is not in {SHARED_DATA}")
        with np.load(path) as data:
            return data["X"], data["y"]

    return load
