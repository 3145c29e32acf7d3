"""The GPU backend: CuPy and the kernels in `kernels/`. `probe` needs no CuPy."""
