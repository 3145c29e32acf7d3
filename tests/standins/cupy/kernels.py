"""`RawModule`, with g++ in place of NVRTC."""

import ctypes
import hashlib
import os
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from .arrays import ndarray
from .device import usage

HEADER = Path(__file__).with_name("host.h")
CACHE = Path(__file__).with_name("__pycache__") / "kernels"
COMMAND = (
    *("g++", "-x", "c++", "-std=c++17", "-O1", "-ffp-contract=off", "-fno-strict-aliasing"),
    *("-shared", "-fPIC", "-Wl,-Bsymbolic", "-Werror=return-type"),
    *os.environ.get("STANDIN_CXXFLAGS", "").split(),
)


class RawModule:
    def __init__(self, *, code, options=()):
        if not isinstance(options, tuple):
            raise TypeError("options must be a tuple")
        self._library = ctypes.CDLL(str(_compile(code, options)))

    def get_function(self, name):
        return RawKernel(self._library, name)


class RawKernel:
    def __init__(self, library, name):
        describe = library[f"describe_{name}"]
        describe.restype = ctypes.c_char_p
        self._name, self._layout, self._run = name, describe().decode(), library[f"run_{name}"]

    def __call__(self, grid, block, args):
        (blocks,), (threads,) = grid, block
        if not (0 < blocks < 2**31 and 0 < threads <= 1024):
            raise RuntimeError(f"CUDA_ERROR_INVALID_VALUE: grid {grid}, block {block}")
        kinds, cells = zip(*map(_cell, args), strict=True)
        layout = "".join(kinds) + "".join(str(cell.itemsize) for cell in cells)
        if layout != self._layout:
            raise TypeError(f"{self._name} takes {self._layout}, and was given {layout}")
        usage.launches += 1
        pointers = (ctypes.c_void_p * len(cells))(*(cell.ctypes.data for cell in cells))
        self._run(pointers, ctypes.c_uint(blocks), ctypes.c_uint(threads))


def _cell(value):
    """Return an argument's kind, and its bytes as a kernel receives them."""
    if isinstance(value, ndarray):
        return "p", np.array(value.data.ptr, np.uint64)
    if not isinstance(value, (int, float, np.generic)):
        raise TypeError(f"Unsupported type {type(value)}")
    cell = np.array(value)
    return "f" if cell.dtype.kind == "f" else "i", cell


def _compile(code, options):
    names = re.findall(r'extern\s+"C"\s+__global__\s+void\s+(\w+)', code)
    text = HEADER.read_text() + code + "".join(f"\nEXPORT_KERNEL({name})" for name in names)
    command = [*COMMAND, *(option for option in options if option.startswith("-D"))]
    library = CACHE / f"{hashlib.sha256(repr((text, command)).encode()).hexdigest()[:24]}.so"
    if not library.exists():
        CACHE.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=CACHE) as folder:
            built = Path(folder, "kernel.so")
            done = subprocess.run(
                [*command, "-", "-o", built], input=text, text=True, capture_output=True
            )
            if done.returncode:
                raise RuntimeError(f"g++ cannot compile the kernel:\n{done.stderr}")
            built.replace(library)  # atomic, as other test processes may build the same file
    return library
