"""Short sequential work on reduced data, which runs on the host whatever the backend."""

from cpu_fallback.blas import single_threaded_blas
from cpu_fallback.jit import jit
from cpu_fallback.links_merge import merge as finish_merging

__all__ = ["finish_merging", "jit", "single_threaded_blas"]
