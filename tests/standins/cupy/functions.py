"""The array functions that GPU code may call, each with no more parameters than CuPy gives it."""

import inspect
import math
from types import SimpleNamespace

import numpy as np

from .arrays import HazardError, checked_indices, device_values, ndarray, operand, wrap
from .device import check_capacity, usage
from .ufuncs import refuse_rounded_sums

# A parameter is a host value unless marked: @ a device array, ~ a device array or a host scalar,
# & a sequence of device arrays, # device indices. A leading ! marks a function that syncs.
SIGNATURES = """
    all(@a,axis,@out,keepdims) any(@a,axis,@out,keepdims) append(@arr,~values,axis)
    arange(start,stop,step,dtype) argmax(@a,axis) argmin(@a,axis) argsort(@a,axis,kind)
    !argwhere(@a) around(@a,decimals,@out) array_equal(@a1,@a2) ascontiguousarray(@a,dtype)
    bincount(@x,@weights,minlength) broadcast_to(@array,shape) clip(@a,~a_min,~a_max,@out)
    column_stack(&tup) concatenate(&tup,axis) copy(@a,order) copyto(@dst,~src,casting,@where)
    count_nonzero(@a,axis) cumsum(@a,axis,dtype,@out) diff(@a,n,axis,~prepend,~append)
    dot(@a,@b,@out) empty(shape,dtype,order) empty_like(@prototype,dtype) expand_dims(@a,axis)
    eye(N,M,k,dtype) fill_diagonal(@a,~val) !flatnonzero(@a) flip(@a,axis)
    full(shape,~fill_value,dtype,order) full_like(@a,~fill_value,dtype) hstack(&tup)
    isclose(@a,~b,rtol,atol) isin(@element,@test_elements) lexsort(@keys)
    linspace(start,stop,num,endpoint,retstep,dtype) matmul(@x1,@x2,@out)
    max(@a,axis,@out,keepdims) mean(@a,axis,dtype,@out,keepdims) median(@a,axis)
    min(@a,axis,@out,keepdims) !nonzero(@a) ones(shape,dtype,order) ones_like(@a,dtype)
    outer(@a,@b) partition(@a,kth,axis) prod(@a,axis,dtype,@out,keepdims) ptp(@a,axis)
    quantile(@a,~q,axis) ravel(@a) repeat(@a,~repeats,axis) roll(@a,shift,axis)
    round(@a,decimals,@out) searchsorted(@a,~v,side,@sorter) sort(@a,axis,kind) stack(&tup,axis)
    std(@a,axis,dtype,@out,ddof,keepdims) sum(@a,axis,dtype,@out,keepdims)
    take(@a,#indices,axis,@out) take_along_axis(@a,#indices,axis) tile(@A,reps) transpose(@a,axes)
    triu_indices(n,k,m) !unique(@ar,return_index,return_inverse,return_counts)
    var(@a,axis,dtype,@out,ddof,keepdims) vstack(&tup) where(@condition,~x,~y)
    zeros(shape,dtype,order) zeros_like(@a,dtype)
"""


def _host(value):
    if isinstance(value, ndarray):
        raise TypeError("This parameter takes a host value: convert the device array with int()")
    return value


_UNWRAP = {
    "": _host,
    "@": lambda array: None if array is None else device_values(array),
    "~": operand,
    "&": lambda arrays: [device_values(array) for array in arrays],
    "#": checked_indices,
}


def _empty(shape, dtype=float, order="C"):
    """Fresh device memory holds leftovers, never the zeros that fresh host pages do."""
    dtype = np.dtype(dtype)
    check_capacity(math.prod(np.atleast_1d(shape).tolist()) * dtype.itemsize)
    poison = {"f": np.nan, "b": True}.get(dtype.kind) or np.iinfo(dtype).max
    return np.full(shape, poison, dtype, order)


def _sorting(function):
    def stable(a, axis=-1, kind=None):
        if kind not in (None, "stable"):
            raise ValueError("kind can only be None or 'stable'")
        return function(a, axis, "stable")

    return stable


def _summing(function):
    """A device adds in another order than NumPy, and so gets other last bits."""

    def differently(a, axis=None, dtype=None, out=None, *rest, **keywords):
        if a.dtype != np.float64 or dtype is not None or out is not None:
            return function(a, axis, dtype, out, *rest, **keywords)
        return function(a, axis, np.longdouble, None, *rest, **keywords).astype(np.float64)

    return differently


def _bincount(x, weights=None, minlength=None):
    usage.syncs += 2
    if weights is not None:
        refuse_rounded_sums("A weighted bincount", weights)
    return np.bincount(x, weights, minlength or 0)


def _searchsorted(a, v, side="left", sorter=None):
    if not isinstance(v, (np.ndarray, int, float)):
        raise NotImplementedError("Only python scalars or ndarrays are supported for v")
    return np.searchsorted(a, v, side, sorter)


def _product(a, b, /, out=None):
    if (
        np.result_type(a, b) != np.float16
    ):  # summed from the other end, as cuBLAS has an order of its own
        return np.matmul(a[..., ::-1], np.flip(b, max(0, b.ndim - 2)), out)
    if not usage.cublas_mode & 16:
        raise HazardError("By default cuBLAS may add up parts of a product in half precision")
    # Tensor cores may truncate at every addition. Give each sum that worst error, up or down.
    a, b = a.astype(np.float64), b.astype(np.float64)
    errors = (np.abs(a) @ np.abs(b)) * (len(b) * 2.0**-23)
    signs = np.random.default_rng(0).integers(2, size=errors.shape, dtype=np.int8) * 2 - 1
    return np.positive(a @ b + signs * errors, out, dtype=np.float16)


_SPECIAL = {
    **{name: _summing(getattr(np, name)) for name in ("cumsum", "mean", "std", "sum", "var")},
    "argsort": _sorting(np.argsort),
    "bincount": _bincount,
    "dot": _product,
    "matmul": _product,
    "empty": _empty,
    "empty_like": lambda prototype, dtype=None: _empty(prototype.shape, dtype or prototype.dtype),
    "searchsorted": _searchsorted,
    "sort": _sorting(np.sort),
}


def _function(text):
    name, parameters = text.lstrip("!").rstrip(")").split("(")
    unwrap = {
        p.lstrip("@~&#"): _UNWRAP[p[0] if p[0] in _UNWRAP else ""] for p in parameters.split(",")
    }
    implementation = _SPECIAL.get(name) or getattr(np, name)

    def function(*arguments, **keywords):
        if len(arguments) > len(unwrap) or keywords.keys() - unwrap.keys():
            raise TypeError(f"GPU code may call only {name}({', '.join(unwrap)})")
        usage.syncs += text.startswith("!")
        with np.errstate(all="ignore"):
            result = implementation(
                *(convert(x) for convert, x in zip(unwrap.values(), arguments, strict=False)),
                **{key: unwrap[key](x) for key, x in keywords.items()},
            )
        return wrap(result) if keywords.get("out") is None else keywords["out"]

    kind = inspect.Parameter.POSITIONAL_OR_KEYWORD
    function.__signature__ = inspect.Signature([inspect.Parameter(p, kind) for p in unwrap])
    return name, function


FUNCTIONS = dict(map(_function, SIGNATURES.split()))


def asarray(a, dtype=None, order=None):
    if isinstance(a, ndarray):
        values = a._values
    elif hasattr(a, "__cuda_array_interface__"):
        values = np.asarray(
            SimpleNamespace(__array_interface__=a.__cuda_array_interface__, owner=a)
        )
    elif isinstance(a, (list, tuple)) and a and all(isinstance(x, ndarray) for x in a):
        values = np.stack([x._values for x in a])
    else:
        values = np.array(a, dtype)
    converted = np.asarray(values, dtype, order)
    return a if isinstance(a, ndarray) and converted is values else wrap(converted)


def array(obj, dtype=None):
    return asarray(obj, dtype).copy("K")


def asnumpy(a):
    return asarray(a).get() if hasattr(a, "__cuda_array_interface__") else np.asarray(a)


def from_dlpack(array):
    if array.__dlpack_device__()[0] not in (2, 13):
        raise TypeError("CPU arrays cannot be directly imported to CuPy. Use `cupy.array` instead.")
    return wrap(np.from_dlpack(array))
