"""The pretend device: its memory, and a count of what would be slow on a real one."""

from dataclasses import dataclass
from types import SimpleNamespace


@dataclass
class Usage:
    capacity: int = 2**31  # bytes; a larger array raises OutOfMemoryError
    launches: int = 0
    syncs: int = 0
    largest_download: int = 0  # values
    cublas_mode: int = 0
    pool_limit: int = 0


usage = Usage()


class OutOfMemoryError(MemoryError):
    pass


def check_capacity(n_bytes):
    if n_bytes > (usage.pool_limit or usage.capacity):
        raise OutOfMemoryError(f"Out of memory allocating {n_bytes:,} bytes")


class CUDARuntimeError(RuntimeError):
    pass


class Device:
    id = 0

    def __init__(self, device=None):
        if device not in (None, 0):
            raise CUDARuntimeError("cudaErrorInvalidDevice: invalid device ordinal")

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        return None

    def synchronize(self):
        usage.syncs += 1


class MemoryPool:
    def free_all_blocks(self):
        pass

    def free_bytes(self):
        return 0

    def used_bytes(self):
        return 0

    def get_limit(self):
        return usage.pool_limit

    def set_limit(self, size):
        usage.pool_limit = size


def get_default_memory_pool():
    return MemoryPool()


cuda = SimpleNamespace(
    Device=Device,
    cublas=SimpleNamespace(
        getMathMode=lambda handle: usage.cublas_mode,
        setMathMode=lambda handle, mode: setattr(usage, "cublas_mode", mode),
    ),
    get_cublas_handle=lambda: 1,
    memory=SimpleNamespace(OutOfMemoryError=OutOfMemoryError),
    runtime=SimpleNamespace(
        CUDARuntimeError=CUDARuntimeError,
        deviceSynchronize=Device().synchronize,
        getDevice=lambda: 0,
        getDeviceCount=lambda: 1,
        getDeviceProperties=lambda device: {"name": b"stand-in (no GPU)"},
        memGetInfo=lambda: (usage.capacity, usage.capacity),
    ),
)
