"""Check the arrays that users pass in, and hand results back in the same kind of array."""

import math
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from gpudpc.backend import Array, Backend, on_device
from gpudpc.backend.switch import open_backend

MOST_ROWS = 2**31 - 1
_CHECKED_VALUES = 1 << 22


def to_numpy(array: Any) -> np.ndarray:
    """Return a NumPy array, from the host or from a device."""
    if on_device(array):
        gpu = open_backend("gpu")
        return gpu.to_host(gpu.asarray(array))
    return np.asarray(array)


def all_on_host(values: dict[str, Any]) -> dict[str, Any]:
    """Return the values with every array as a NumPy array, and NumPy's numbers as Python's."""

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray) or on_device(value):
            return to_numpy(value)
        return value.item() if isinstance(value, np.generic) else value

    return {name: plain(value) for name, value in values.items()}


def hand_back(backend: Backend, array: Array, to_device: bool) -> Array:
    """Return a result as a CuPy array if the input was on a device, and else as a NumPy array."""
    if not to_device:
        return backend.to_host(array)
    return array if on_device(array) else open_backend("gpu").asarray(array)


def check_rows(X: Any, name: str = "X") -> Array:
    """Return a 2-D NumPy or CuPy array of real numbers, with no copy where X is one already.

    Its values are not read: see `check_finite`.
    """
    if sparse.issparse(X):
        raise TypeError(
            f"{name} is a sparse matrix, but dense rows are expected. Reduce it first, for example "
            "with sklearn.decomposition.TruncatedSVD."
        )
    X = open_backend("gpu").asarray(X) if on_device(X) else _host_array(X, name)
    if X.ndim != 2:
        raise ValueError(
            f"Expected a 2D array of rows and columns, but {name} has shape {X.shape}. Reshape "
            "your data with .reshape(-1, 1) if it is one column, or .reshape(1, -1) if one row."
        )
    if X.dtype.kind not in "biuf":
        raise ValueError(f"Expected real numbers, but {name} holds values of type {X.dtype}.")
    if 0 in X.shape:
        what = "sample(s)" if len(X) == 0 else "feature(s)"
        raise ValueError(
            f"{name} is empty: it has 0 {what} (shape={X.shape}) while a minimum of 1 is required."
            " Expected at least one row and one column."
        )
    if len(X) > MOST_ROWS:
        raise ValueError(
            f"{name} has {len(X):,} rows, and the limit is {MOST_ROWS:,}. Its points alone would "
            f"need {X.size * 8:,} bytes."
        )
    return X


def _host_array(X: Any, name: str) -> np.ndarray:
    if isinstance(X, np.ma.MaskedArray):
        X = np.ma.filled(X.astype(np.float64), np.nan) if np.ma.is_masked(X) else X.data
    elif hasattr(X, "__dlpack__") and not hasattr(X, "__array__"):
        X = np.from_dlpack(X)
    if isinstance(X, np.ndarray) and X.dtype.kind in "biuf":
        return X if isinstance(X, np.memmap) else np.asarray(X)
    unchecked = {"ensure_min_samples": 0, "ensure_min_features": 0, "ensure_all_finite": False}
    try:
        return check_array(X, ensure_2d=False, allow_nd=True, **unchecked)
    except (ValueError, np.exceptions.DTypePromotionError) as error:
        cause = str(error).partition("\n")[0]
        raise ValueError(f"Expected a table of real numbers as {name}: {cause}") from error


def check_finite(X: Array, name: str = "X") -> None:
    """Refuse NaN and infinity, naming the first and counting all."""
    if X.dtype.kind != "f" or (math.isfinite(float(X.min())) and math.isfinite(float(X.max()))):
        return
    step, count, first = _CHECKED_VALUES // X.shape[1] + 1, 0, ""
    for start in range(0, len(X), step):
        part = to_numpy(X[start : start + step])
        bad = ~np.isfinite(part)
        if not count and bad.any():
            row, column = np.unravel_index(bad.argmax(), bad.shape)
            first = f"row {start + row}, column {column}"
        count += int(bad.sum())
    raise ValueError(
        f"{name} holds NaN or infinity: {count} value{'s' * (count > 1)}, the first in {first} "
        "(counting from 0). Drop those rows, or fill the values in."
    )


def check_weights(backend: Backend, sample_weight: Any, n_rows: int) -> Array | None:
    """Return one float64 weight for each row, as an array of the backend, or None for none."""
    if sample_weight is None:
        return None
    if on_device(sample_weight):
        weights = open_backend("gpu").asarray(sample_weight)
    elif np.isscalar(sample_weight):
        weights = np.full(n_rows, sample_weight)
    else:
        weights = _host_array(sample_weight, "sample_weight")
    if weights.shape != (n_rows,) or weights.dtype.kind not in "biuf":
        raise ValueError(
            f"sample_weight must be {n_rows} real numbers, one for each row; got shape "
            f"{weights.shape} of type {weights.dtype}."
        )
    weights = backend.asarray(weights, np.float64)
    bad = backend.xp.flatnonzero(~((weights >= 0) & (weights < math.inf)))
    if len(bad):
        raise ValueError(
            f"sample_weight must be finite and not negative, but row {int(bad[0])} has "
            f"{float(weights[int(bad[0])])}."
        )
    if not 1e-100 < (largest := float(weights.max())) < 1e100:
        raise ValueError(
            "Every sample_weight is zero; at least one row must have a weight."
            if largest == 0
            else f"The largest sample_weight is {largest:g}; scale it to within 1e-100..1e100."
        )
    return weights
