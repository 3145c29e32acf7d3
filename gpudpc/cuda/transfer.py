"""Bring arrays to the device."""

from typing import Any

import cupy
import numpy as np

from gpudpc.backend.core import Array, on_device
from gpudpc.cuda.launcher import launch

_PIECE = 32 << 20  # bytes


def to_device(array: Any, dtype: Any = None) -> Array:
    """Return a C-contiguous CuPy array. One on the device is copied only if it must be."""
    if not on_device(array):
        array = _upload(np.asarray(array), dtype)
    elif not hasattr(array, "__cuda_array_interface__"):
        array = cupy.from_dlpack(array)
    if dtype is None or np.dtype(dtype) != np.float64:
        return cupy.asarray(array, dtype, order="C")
    array = cupy.asarray(array, order="C")
    if array.dtype != np.float32:
        return array.astype(np.float64, copy=False)
    wide = cupy.empty(array.shape)  # CuPy's own cast would flush subnormal values to 0
    launch("distances.to_double", array.size, array, array.size, wide)
    return wide


def _upload(host: np.ndarray, dtype: Any) -> Array:
    """Upload in the narrower of the two dtypes, and in pieces.

    CuPy stages an upload in page-locked host memory of the same size, which it then keeps.
    """
    if dtype is None or np.dtype(dtype).itemsize > host.itemsize:
        dtype = host.dtype.newbyteorder("=")
    if host.nbytes <= _PIECE:
        return cupy.asarray(host, dtype, order="C")
    device = cupy.empty(host.shape, dtype)
    step = max(1, _PIECE * len(host) // host.nbytes)
    for first in range(0, len(host), step):
        device[first : first + step] = cupy.asarray(host[first : first + step], dtype, order="C")
    return device
