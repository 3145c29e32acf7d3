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
_INTEGERS = (int, np.integer, np.bool_)
_REALS = (*_INTEGERS, float, np.floating)


def launch(kernel: str, n_threads: int, *arguments: Any, **constants: int) -> None:
    """Run the kernel "file.function" of `kernels/file.cu` on at least `n_threads` threads.

    The last block is a whole one, so a kernel must compare `thread_index()` with its own count.
    A pointer takes a C-contiguous device array of its dtype, and a scalar takes a host number.
    A type of any other name, such as `Real`, stands for the dtype of the array passed for it.
    `constants` become macros; the file gives each a default under `#ifndef`.
    """
    # All that depends only on types is checked once, as a small job is mostly launches.
    kinds: list[Any] = [x.dtype if isinstance(x, cupy.ndarray) else (type(x),) for x in arguments]
    options, scalar_types = _check_types(kernel, tuple(kinds), tuple(constants.items()))
    device = cupy.cuda.runtime.getDevice()
    values: list[Any] = []
    for value, scalar_type in zip(arguments, scalar_types, strict=True):
        if scalar_type is not None:
            # NumPy refuses a Python int that does not fit, but would wrap one of its own.
            value = scalar_type(int(value) if isinstance(value, np.integer) else value)
        elif not value.flags.c_contiguous:
            raise ValueError(f"{_parameters(kernel)[len(values)].name} of {kernel} is strided")
        elif value.size and value.data.device_id != device:
            raise ValueError(
                f"An array is on GPU {value.data.device_id}, but GPU {device} is current. Use a "
                "model on the GPU that fitted it, with cupy.cuda.Device."
            )
        values.append(value)
    n_blocks = -(-operator.index(n_threads) // BLOCK)
    if not 0 <= n_blocks <= _MOST_BLOCKS:
        raise ValueError(f"{kernel} cannot run on {n_threads} threads")
    if n_blocks:
        _function(device, kernel, options)((n_blocks,), (BLOCK,), tuple(values))


@cache
def _check_types(
    kernel: str, kinds: tuple[Any, ...], constants: tuple[tuple[str, int], ...]
) -> tuple[tuple[str, ...], list[Any]]:
    """Return the compiler's options, and each scalar's NumPy type (None for an array).

    An argument's kind is its dtype if it is a device array, and else its class in a tuple: a bare
    `float` would equal the dtype float64.
    """
    parameters = _parameters(kernel)
    if len(kinds) != len(parameters):
        names = ", ".join(parameter.name for parameter in parameters)
        raise TypeError(f"{kernel} takes {len(parameters)} arguments ({names}), not {len(kinds)}")
    pairs = list(zip(parameters, kinds, strict=True))
    dtypes = {p.type: kind for p, kind in pairs if p.is_array and kind in _C_NAMES} | C_TYPES
    for parameter, kind in pairs:
        dtype, on_device = dtypes.get(parameter.type), isinstance(kind, np.dtype)
        if dtype is None or on_device != parameter.is_array:
            suits = False
        elif on_device:
            suits = kind == dtype
        else:
            suits = issubclass(kind[0], _REALS if dtype.kind == "f" else _INTEGERS)
        if not suits:
            wanted = "a device array of" if parameter.is_array else "a host"
            given = f"a device array of {kind}" if on_device else f"a host {kind[0].__name__}"
            raise TypeError(
                f"{parameter.name} of {kernel} must be {wanted} {parameter.type}, not {given}"
            )
    macros = {name: _C_NAMES[dtypes[name]] for name in dtypes.keys() - C_TYPES.keys()}
    macros.update((name, str(int(value))) for name, value in constants)
    scalar_types = [None if p.is_array else dtypes[p.type].type for p in parameters]
    return compile_options(kernel.partition(".")[0], macros), scalar_types


def _parameters(kernel: str) -> tuple[Parameter, ...]:
    file, function = kernel.split(".")
    return signatures(file)[function]


@cache
def _function(device: int, kernel: str, options: tuple[str, ...]) -> Any:
    file, function = kernel.split(".")
    return _module(device, file, options).get_function(function)


@cache
def _module(device: int, file: str, options: tuple[str, ...]) -> Any:
    return cupy.RawModule(code=source(file), options=options)
