"""Keep the precision of 64-bit integer columns, such as timestamps, in a frame that has floats too.

Such a frame converts to float64 as a whole, which rounds integers above 2^53. So those columns are
read again, and lose an offset first.
"""

from typing import Any

import numpy as np

from gpudpc.backend import Array
from gpudpc.scaling import less_origin

_EXACT_INTEGERS = 2.0**53


def find_offsets(X: Any, rows: Array) -> np.ndarray | None:
    """Return an offset for each column of a frame that was rounded to `rows`, or None."""
    if not hasattr(X, "columns") or rows.dtype != np.float64 or not isinstance(rows, np.ndarray):
        return None
    offsets = np.zeros(rows.shape[1], np.int64)
    if max(rows.max(), -rows.min()) >= _EXACT_INTEGERS:
        for column in np.flatnonzero(np.abs(rows).max(axis=0) >= _EXACT_INTEGERS).tolist():
            if (values := _column(X, column)).dtype.kind in "iu":
                offsets[column] = min(int(values.min()), np.iinfo(np.int64).max)
    return offsets if offsets.any() else None


def less_offsets(X: Any, rows: Array, offsets: np.ndarray | None) -> Array:
    """Return `rows`, the array made from X, with the offsets taken away."""
    if offsets is None:
        return rows
    shifted = rows.astype(np.float64)
    for column in np.flatnonzero(offsets).tolist():
        values = _column(X, column) if hasattr(X, "columns") else rows[:, column]
        shifted[:, column] = less_origin(values, offsets[column])
    return shifted


def _column(frame: Any, column: int) -> np.ndarray:
    import narwhals

    return narwhals.from_native(frame, eager_only=True)[:, column].to_numpy()
