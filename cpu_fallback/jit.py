"""Compile serial functions that release the GIL, so that a plain thread pool can run them."""

from collections.abc import Callable
from typing import Any, TypeVar

import numba

_njit: Any = numba.njit  # its type stubs lack some of its options
Function = TypeVar("Function", bound=Callable[..., Any])


def jit(function: Function) -> Function:
    """Compile on first use, and keep the machine code on disk where there is room for it."""
    options = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    try:
        return _njit(cache=True, **options)(function)
    except RuntimeError:  # no cache folder is writable
        return _njit(**options)(function)


def helper(function: Function, **options: Any) -> Function:
    """Compile a function that only compiled code calls, and that allocates nothing.

    It is inlined by LLVM and counts no references, so passing it arrays costs nothing.
    """
    return _njit(
        error_model="numpy",
        forceinline=True,
        no_cpython_wrapper=True,
        no_cfunc_wrapper=True,
        _nrt=False,
        **options,
    )(function)
