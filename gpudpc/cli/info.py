"""`gpudpc info`: say what this machine can run."""

import os
import platform
from argparse import Namespace
from importlib.metadata import version
from importlib.util import find_spec
from typing import Any

import gpudpc
from gpudpc.backend.switch import open_backend
from gpudpc.cuda.probe import describe_device, find_cugraph_problem, find_problem

_LIBRARIES = ("numpy", "scipy", "numba", "scikit-learn", "pyarrow")


def run(arguments: Namespace) -> None:
    """Run the command."""
    libraries = ", ".join(f"{name} {version(name)}" for name in _LIBRARIES)
    print(f"gpudpc {gpudpc.__version__} on Python {platform.python_version()} ({libraries})")
    lines = {"cpu": _cpu(), **_gpu(), "dask": _dask(), "default": _default()}
    for name, text in lines.items():
        print(f"{name + ':':9}{text}")


def _cpu() -> str:
    backend: Any = open_backend("cpu")
    return f"usable: {backend.pool.n_threads} thread(s), {backend.memory / 1e9:.1f} GB for a job"


def _gpu() -> dict[str, str]:
    if (problem := find_problem()) is not None:
        return {"gpu": f"not usable: {problem}", "cugraph": "not usable: it needs the GPU backend"}
    name, free, total = describe_device()
    problem = find_cugraph_problem()
    return {
        "gpu": f"usable: {name}, {free / 1e9:.1f} of {total / 1e9:.1f} GB free",
        "cugraph": "usable" if problem is None else f"not usable: {problem}",
    }


def _dask() -> str:
    if find_spec("distributed"):
        return f"usable: distributed {version('distributed')}"
    return 'not usable: it is not installed; in a checkout of gpudpc, run pip install ".[dask]"'


def _default() -> str:
    setting = os.environ.get("GPUDPC_BACKEND")
    try:
        return open_backend().name + (f" (GPUDPC_BACKEND={setting})" if setting else "")
    except (RuntimeError, ValueError) as error:
        return f"none: {error}"
