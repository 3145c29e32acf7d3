"""The CPU backend of gpudpc: SciPy and Numba. It checks the GPU, so it imports no gpudpc code."""

from cpu_fallback.backend import CpuBackend

__all__ = ["CpuBackend"]
