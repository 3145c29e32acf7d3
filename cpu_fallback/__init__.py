"""The CPU backend of gpudpc: SciPy and Numba. It imports nothing from gpudpc, whose GPU it checks."""

from cpu_fallback.backend import CpuBackend

__all__ = ["CpuBackend"]
