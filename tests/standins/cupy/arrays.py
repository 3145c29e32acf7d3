"""The device array: a NumPy array that the host cannot reach without asking."""

import importlib
import operator
from types import SimpleNamespace

import numpy as np

from .device import Device, check_capacity, usage

SCALARS = (bool, int, float, np.generic)


class HazardError(AssertionError):
    """CuPy would accept this, and then be wrong, unrepeatable or very slow."""


def wrap(result):
    """Move a NumPy result to the device. As in CuPy, a scalar becomes a 0-d array."""
    if isinstance(result, (tuple, list)):
        return type(result)(map(wrap, result))
    if result is None:
        return None
    values = np.asarray(result)
    if values.dtype.kind not in "biuf" or values.itemsize > 8 or not values.dtype.isnative:
        raise ValueError(f"Unsupported dtype {values.dtype}")
    if values.base is None:
        check_capacity(values.nbytes)
    array = object.__new__(ndarray)
    array._values = values
    return array


def device_values(array):
    """Unwrap an argument that must be a device array."""
    if not isinstance(array, ndarray):
        raise TypeError(f"Unsupported type {type(array)}: CuPy needs a cupy.ndarray here")
    return array._values


def operand(value):
    """Unwrap an argument that may be a device array or a host scalar."""
    return value if value is None or isinstance(value, SCALARS) else device_values(value)


def checked_indices(indices):
    """Unwrap one part of an index. CuPy uploads a host array or a list used as one."""
    if isinstance(indices, slice):
        return indices
    values = indices._values if isinstance(indices, ndarray) else indices
    if isinstance(values, np.ndarray):
        if values.dtype.kind == "b":
            usage.syncs += 1
        elif values.dtype.kind == "i" and values.size and values.min() < 0:
            raise HazardError("A negative index in an array, such as a -1 for 'none', wraps around")
    return values


def checked_key(key):
    return tuple(map(checked_indices, key)) if isinstance(key, tuple) else checked_indices(key)


def _namespace():
    return importlib.import_module(__package__)


class ndarray:
    __slots__ = ("__weakref__", "_values")
    __array_priority__ = 100
    __hash__ = None

    def __array__(self, dtype=None, copy=None):
        raise TypeError("Implicit conversion to a NumPy array is not allowed. Please use `.get()`")

    def __array_ufunc__(self, ufunc, method, *inputs, **keywords):
        if ufunc.types[0].endswith("?"):  # NumPy passes a compared scalar as a 0-d array
            inputs = [x[()] if isinstance(x, np.ndarray) and not x.ndim else x for x in inputs]
        if "out" in keywords:
            (keywords["out"],) = keywords["out"]
        return getattr(getattr(_namespace(), ufunc.__name__), method)(*inputs, **keywords)

    def __array_function__(self, function, types, arguments, keywords):
        if function.__module__ != "numpy" or not hasattr(_namespace(), function.__name__):
            return NotImplemented
        return getattr(_namespace(), function.__name__)(*arguments, **keywords)

    @property
    def __cuda_array_interface__(self):
        return self._values.__array_interface__ | {"stream": 1}

    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        return self._values.__dlpack__(max_version=max_version)

    def __dlpack_device__(self):
        return (2, 0)

    def __reduce__(self):
        return wrap, (self.get(),)

    def __repr__(self):
        return f"device {self._values!r}"

    def __format__(self, spec):
        return format(self.get(), spec)

    def __len__(self):
        return len(self._values)

    def __iter__(self):
        if len(self) > 64:
            raise HazardError("A Python loop over a device array")
        return (self[i] for i in range(len(self)))

    def __getitem__(self, key):
        key = checked_key(key)
        result = self._values[key]
        if isinstance(result, np.generic):  # CuPy gives a view of the one element
            result = self._values[(*key, ...) if isinstance(key, tuple) else (key, ...)]
        return wrap(result)

    def __setitem__(self, key, value):
        key, value = checked_key(key), operand(value)
        parts = key if isinstance(key, tuple) else (key,)
        scattered = any(isinstance(part, (np.ndarray, list)) for part in parts)
        if scattered and isinstance(value, np.ndarray) and np.shares_memory(value, self._values):
            raise HazardError("A scattered write that reads the array it writes is a race")
        self._values[key] = value
        if scattered and np.ndim(value):
            stored = self._values[key]
            meant = np.broadcast_to(value, stored.shape).astype(self.dtype)
            if not np.array_equal(stored, meant, equal_nan=True):
                raise HazardError("Different values go to one index: the winner is undefined")

    @property
    def T(self):
        return wrap(self._values.T)

    @property
    def data(self):
        return SimpleNamespace(ptr=self._values.ctypes.data if self.size else 0, device_id=0)

    @property
    def device(self):
        return Device()

    @property
    def flags(self):
        flags = self._values.flags
        return SimpleNamespace(c_contiguous=flags.c_contiguous, f_contiguous=flags.f_contiguous)

    def get(self):
        usage.syncs += 1
        usage.largest_download = max(usage.largest_download, self.size)
        return self._values.copy()

    def item(self):
        return self.get().item()

    def tolist(self):
        return self.get().tolist()

    def astype(self, dtype, order="K", *, copy=True):
        with np.errstate(all="ignore"):
            values = self._values.astype(dtype, order, copy=copy)
        return self if values is self._values else wrap(values)

    def copy(self, order="C"):
        return wrap(self._values.copy(order))

    def fill(self, value):
        self._values[...] = operand(value)

    def sort(self, axis=-1, kind=None):
        if not self.flags.c_contiguous:
            raise NotImplementedError("Sorting non-contiguous array is not supported.")
        self[...] = _namespace().sort(self, axis, kind)

    def clip(self, min=None, max=None, out=None):
        return _namespace().clip(self, min, max, out)


def _add_members():
    def plain(name):
        return lambda self, *args, **kwargs: wrap(getattr(self._values, name)(*args, **kwargs))

    def through(name):
        return lambda *args, **kwargs: getattr(_namespace(), name)(*args, **kwargs)

    def binary(name):
        call = through(name)
        return call, lambda a, b: call(b, a), lambda a, b: call(a, b, out=a)

    for name in ("dtype", "itemsize", "nbytes", "ndim", "shape", "size", "strides"):
        setattr(ndarray, name, property(operator.attrgetter(f"_values.{name}")))
    for name in ("flatten", "ravel", "reshape", "squeeze", "swapaxes", "transpose", "view"):
        setattr(ndarray, name, plain(name))
    for name in (
        *("all", "any", "argmax", "argmin", "argsort", "cumsum", "dot", "max", "mean", "min"),
        *("nonzero", "prod", "repeat", "round", "searchsorted", "std", "sum", "take", "var"),
    ):
        setattr(ndarray, name, through(name))
    for kind in (bool, int, float):
        setattr(ndarray, f"__{kind.__name__}__", lambda self, kind=kind: kind(self.get()))
    for symbol, name in {
        **{"lt": "less", "le": "less_equal", "gt": "greater", "ge": "greater_equal"},
        **{"eq": "equal", "ne": "not_equal", "neg": "negative", "abs": "abs", "invert": "invert"},
    }.items():
        setattr(ndarray, f"__{symbol}__", through(name))
    for symbol, name in {
        **{"add": "add", "sub": "subtract", "mul": "multiply", "truediv": "divide"},
        **{"floordiv": "floor_divide", "mod": "remainder", "pow": "power", "matmul": "matmul"},
        **{"and": "bitwise_and", "or": "bitwise_or", "xor": "bitwise_xor"},
        **{"lshift": "left_shift", "rshift": "right_shift"},
    }.items():
        for prefix, method in zip(("", "r", "i"), binary(name), strict=True):
            setattr(ndarray, f"__{prefix}{symbol}__", method)


_add_members()
