"""A strict stand-in for CuPy that keeps its arrays, and runs its kernels, on the host.

It offers a part of CuPy's interface and refuses the rest. It also raises `HazardError` where CuPy
would silently misbehave, and gives sums and `exp` other last bits than NumPy does, as a device
would. It shows neither races nor speed.
"""

from numpy import (  # noqa: F401  CuPy re-exports these as they are
    bool_,
    dtype,
    finfo,
    float16,
    float32,
    float64,
    iinfo,
    inf,
    int8,
    int16,
    int32,
    int64,
    nan,
    newaxis,
    pi,
    uint8,
    uint16,
    uint32,
    uint64,
)

from .arrays import HazardError, ndarray  # noqa: F401
from .device import cuda, get_default_memory_pool, usage  # noqa: F401
from .functions import FUNCTIONS, array, asarray, asnumpy, from_dlpack  # noqa: F401
from .kernels import RawModule  # noqa: F401
from .ufuncs import UFUNCS

__version__ = "14.3.0"

globals().update(FUNCTIONS | UFUNCS)
