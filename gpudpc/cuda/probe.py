"""Find out whether a GPU can be used, and if not, why."""

import importlib
import os
from functools import cache
from types import ModuleType
from typing import NamedTuple

OLDEST_CUPY = (14, 2)


class Device(NamedTuple):
    """The GPU that a job would run on."""

    name: str
    free_bytes: int
    total_bytes: int


def find_problem() -> str | None:
    """Say in one line what the GPU backend lacks and how to get it, or return None if nothing."""
    try:
        cupy = importlib.import_module("cupy")
    except Exception as error:  # a broken installation raises more than ImportError
        return _import_problem("CuPy", "cupy", error, "cuda")
    try:
        _try_device(cupy, os.getpid())
    except _UnusableError as error:
        return str(error)
    return None


def find_cugraph_problem() -> str | None:
    """Say in one line what the cuGraph engine lacks and how to get it, or return None."""
    if (problem := find_problem()) is not None:
        return problem
    try:
        importlib.import_module("pylibcugraph")
    except Exception as error:
        return _import_problem("pylibcugraph", "pylibcugraph", error, "cugraph")
    return None


def describe_device() -> Device:
    """Describe CuPy's current device. Call it only if `find_problem` found none."""
    runtime = importlib.import_module("cupy").cuda.runtime
    name = runtime.getDeviceProperties(runtime.getDevice())["name"]
    return Device(name.decode(), *runtime.memGetInfo())


class _UnusableError(Exception):
    """Carries a problem out of `_try_device`, whose failures must not be remembered."""


@cache
def _try_device(cupy: ModuleType, process: int) -> None:
    """Run one kernel, once in each process: a forked child cannot use its parent's device."""
    if tuple(int(part) for part in cupy.__version__.split(".")[:2]) < OLDEST_CUPY:
        raise _UnusableError(f"CuPy {cupy.__version__} is too old; {_install('cuda')}")
    try:
        cupy.cuda.runtime.getDeviceCount()
    except RuntimeError as error:
        raise _UnusableError(
            f"CUDA finds no device ({_brief(error)}); it needs an NVIDIA GPU and its driver "
            "(535 or newer for CUDA 12, 580 for CUDA 13), and cannot start again after a fork"
        ) from error
    try:
        from gpudpc.cuda.launcher import launch

        mark = cupy.zeros(1, "int32")
        launch("probe.set_mark", 1, mark)
        mark.get()
        cupy.cuda.get_cublas_handle()  # now, as a missing library or memory would stop a job later
    except Exception as error:
        raise _UnusableError(
            f"the GPU cannot run a test kernel or cuBLAS ({_brief(error)}); "
            f"if it is not just full, {_install('cuda')}"
        ) from error


def _import_problem(title: str, module: str, error: Exception, extra: str) -> str:
    if isinstance(error, ModuleNotFoundError) and error.name == module:
        return f"{title} is not installed; {_install(extra)}"
    return f"{title} cannot be imported ({_brief(error)}); {_install(extra)}"


def _install(extra: str) -> str:
    return f'in a checkout of gpudpc, run pip install ".[{extra}13]" (".[{extra}12]" for CUDA 12)'


def _brief(error: Exception) -> str:
    lines = (line.strip() for line in str(error).splitlines() if any(map(str.isalpha, line)))
    return next(lines, type(error).__name__)
