"""Elementwise functions, with the few ufunc methods that CuPy has."""

import numpy as np

from .arrays import HazardError, checked_key, device_values, operand, wrap

NAMES = """
    abs absolute add arccos arcsin arctan arctan2 bitwise_and bitwise_or bitwise_xor cbrt ceil
    copysign cos deg2rad divide divmod equal exp exp2 expm1 floor floor_divide fmax fmin frexp
    greater greater_equal hypot invert isfinite isinf isnan ldexp left_shift less less_equal log
    log10 log1p log2 logaddexp logical_and logical_not logical_or logical_xor maximum minimum mod
    multiply negative nextafter not_equal power reciprocal remainder right_shift rint sign signbit
    sin sqrt square subtract tan tanh true_divide trunc
"""
_AT_DTYPES = {"add": "ilILfd", "maximum": "ilILfd", "minimum": "ilILfd"}
# A device rounds these in its own way. The others are correctly rounded everywhere.
_INEXACT = """
    arccos arcsin arctan arctan2 cbrt cos exp exp2 expm1 hypot log log10 log1p log2 logaddexp power
    sin tan tanh
"""


def _nudge(values):
    """Change the last bit of half of all float64 values, but of no round one."""
    if values.dtype == np.float64:
        bits = values.view(np.int64)
        bits ^= (bits >> 1) & 1


def refuse_rounded_sums(what, values):
    """Atomic additions arrive in any order, which only whole numbers do not notice."""
    if np.any(np.asarray(values) % 1):
        raise HazardError(f"{what} of fractions changes from run to run: use segment_sum")


class ufunc:
    def __init__(self, name):
        self._function = getattr(np, name)
        self._is_inexact = name in _INEXACT.split()
        self.__name__ = name

    def __call__(self, *inputs, out=None, dtype=None, casting="same_kind"):
        keywords = {"casting": casting} | ({} if dtype is None else {"dtype": dtype})
        if out is not None:
            keywords["out"] = device_values(out)
        with np.errstate(all="ignore"):  # a device never warns
            result = self._function(*map(operand, inputs), **keywords)
        if self._is_inexact:
            _nudge(result := np.asarray(result))
        return wrap(result) if out is None else out

    def at(self, array, indices, values):
        if array.dtype.char not in _AT_DTYPES.get(self.__name__, ""):
            raise TypeError(f"cupy.{self.__name__}.at does not support {array.dtype}")
        if self.__name__ == "add":
            refuse_rounded_sums("add.at", operand(values))
        self._function.at(device_values(array), checked_key(indices), operand(values))

    def __getattr__(self, method):
        if method in ("reduce", "accumulate", "reduceat"):
            raise NotImplementedError(
                f"CuPy has {method} for sums and products only, and its reduceat loses precision"
            )
        raise AttributeError(method)


UFUNCS = {name: ufunc(name) for name in NAMES.split()}
