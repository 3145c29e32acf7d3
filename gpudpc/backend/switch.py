"""Pick and open a backend."""

import os

from gpudpc import progress
from gpudpc.backend.core import Backend
from gpudpc.checks import check_choice

BACKENDS = ("auto", "cpu", "gpu")


def gpu_problem() -> str | None:
    """Say why the GPU backend cannot run and how to mend that, or return None if it can."""
    from gpudpc.cuda.probe import find_problem

    return find_problem()


def open_backend(name: str = "auto", n_jobs: int | None = None) -> Backend:
    """Open the named backend, with a safe share of the free memory as its budget."""
    check_choice("backend", name, BACKENDS)
    if name == "auto":
        name = os.environ.get("GPUDPC_BACKEND", "").strip().lower() or "auto"
        check_choice("GPUDPC_BACKEND", name, BACKENDS)
    if name != "cpu":
        problem = gpu_problem()
        if problem is None:
            from gpudpc.cuda.backend import CudaBackend

            return CudaBackend(progress.advance)
        if name == "gpu":
            raise RuntimeError(f"The GPU backend is not usable: {problem}")

    from cpu_fallback import CpuBackend

    return CpuBackend(n_jobs, progress.advance)
