"""The one way to run a kernel. CuPy checks nothing about a kernel's arguments, so this does."""

import operator
from functools import cache
from typing import Any

import cupy
import numpy as np

from gpudpc.cuda.sources import C_TYPES, Parameter, compile_options, signatures, source

BLOCK = 128
_MOST_BLOCKS = 2**31 - 1
_C_NAMES = {dtype: name for name, dtype in C_TYPES.items()}


def launch(kernel: str, n_threads: int, *arguments: Any, **constants: int) -> None:
    """Run the kernel "file.function" of `kernels/file.cu` on at least `n_threads` threads.

    The last block is a whole one, so a kernel must compare `thread_index()` with its own count.
    A pointer takes a C-contiguous device array of its dtype, and a scalar takes a host number.
    A type of any other name, such as `Real`, stands for the dtype of the array passed for it.
    `constants` become macros; the file gives each a default under `#ifndef`.
    """
    file, function = kernel.split(".")
    parameters = signatures(file)[function]
    if len(arguments) != len(parameters):
        names = ", ".join(parameter.name for parameter in parameters)
        raise TypeError(f"{kernel} takes {len(parameters)} arguments ({names}): {len(arguments)}")
    pairs = list(zip(parameters, arguments, strict=True))
    dtypes = dict(C_TYPES)
    for parameter, value in pairs:
        if parameter.is_array:
            _check_array(f"{parameter.name} of {kernel}", parameter, value, dtypes)
    values = tuple(
        value if parameter.is_array else _scalar(parameter, value, dtypes[parameter.type], kernel)
        for parameter, value in pairs
    )
    n_blocks = -(-operator.index(n_threads) // BLOCK)
    if not 0 <= n_blocks <= _MOST_BLOCKS:
        raise ValueError(f"{kernel} cannot run on {n_threads} threads")
    if n_blocks:
        macros = {name: _C_NAMES[dtypes[name]] for name in dtypes.keys() - C_TYPES.keys()}
        macros.update((name, str(int(value))) for name, value in constants.items())
        device = cupy.cuda.runtime.getDevice()
        _function(device, file, function, compile_options(file, macros))(
            (n_blocks,), (BLOCK,), values
        )


def _check_array(what: str, parameter: Parameter, value: Any, dtypes: dict[str, Any]) -> None:
    """Check one array, and record in `dtypes` the type variable that it settles."""
    if not isinstance(value, cupy.ndarray):
        raise TypeError(f"{what} must be a device array, not {type(value).__name__}")
    expected = dtypes.setdefault(parameter.type, value.dtype)
    if value.dtype != expected or value.dtype not in _C_NAMES:
        raise TypeError(f"{what} is a {parameter.type}*, which cannot hold {value.dtype}")
    if not value.flags.c_contiguous:
        raise ValueError(f"{what} must be C-contiguous")


def _scalar(parameter: Parameter, value: Any, dtype: np.dtype, kernel: str) -> Any:
    exact_kinds = (int, np.integer, np.bool_)
    if not isinstance(
        value, (*exact_kinds, float, np.floating) if dtype.kind == "f" else exact_kinds
    ):
        raise TypeError(
            f"{parameter.name} of {kernel} must be a host {parameter.type}, "
            f"not {type(value).__name__}"
        )
    # NumPy raises OverflowError for a Python int that does not fit, but wraps one of its own.
    return dtype.type(value if dtype.kind == "f" else int(value))


@cache
def _function(device: int, file: str, function: str, options: tuple[str, ...]) -> Any:
    return _module(device, file, options).get_function(function)


@cache
def _module(device: int, file: str, options: tuple[str, ...]) -> Any:
    return cupy.RawModule(code=source(file), options=options)
