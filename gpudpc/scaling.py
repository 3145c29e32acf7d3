"""Turn rows into coordinates whose Euclidean distances are those that the user asked for."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gpudpc.backend import Array, Backend
from gpudpc.index.build import MOST_TREE_COLUMNS
from gpudpc.rows import to_numpy

SCALES = (None, "minmax", "standard")
METRICS = ("euclidean", "cosine", "haversine", "precomputed")

_MOST_SCALED_FLOAT64_COLUMNS = 64
# Between these, squared distances neither overflow nor vanish. A value below _TINY counts as 0.
_LARGEST, _SMALLEST, _TINY = 1e100, 1e-100, 1e-130
_SUMMED_VALUES = 1 << 17  # fixed, so that the order of a sum does not follow the budget
_FOLDED_VALUES = 1024


class Scaler(NamedTuple):
    """Gives a row's place on the unit sphere, or ((row - origin) / spread - shift) / deviation."""

    metric: str
    dtype: str  # of the coordinates
    origin: np.ndarray | None = None  # (d,) of the rows' own type, so that integers lose nothing
    spread: np.ndarray | None = None  # infinite for a constant column
    shift: np.ndarray | None = None
    deviation: np.ndarray | None = None
    frame_offsets: np.ndarray | None = None  # taken from a frame's columns before all that

    @property
    def changes_values(self) -> bool:
        return self.metric != "euclidean" or self.origin is not None


def coordinate_shape(X: Array, metric: str, scale: str | None) -> tuple[int, str]:
    """Return the number of columns and the dtype that the coordinates of these rows get."""
    d = 3 if metric == "haversine" else X.shape[1]
    changed = metric != "euclidean" or scale is not None
    most_float64 = _MOST_SCALED_FLOAT64_COLUMNS if changed else MOST_TREE_COLUMNS
    return d, "float32" if d > most_float64 and np.can_cast(X.dtype, np.float32) else "float64"


def fit_scaler(X: Array, kept: Array | None, metric: str, scale: str | None) -> Scaler:
    """Fit all but standardising, from the rows that `kept` marks: see `standardise`."""
    scaler = Scaler(metric, coordinate_shape(X, metric, scale)[1])
    if metric != "euclidean" or (scale is None and not _is_long_integer(X)):
        return scaler
    least, most = _column_ranges(X, kept)
    scaler = scaler._replace(origin=least)
    if scale is None:
        return scaler
    spread = less_origin(most[None], least)[0]
    if not np.isfinite(spread).all():
        raise ValueError(f"The range of column {np.isinf(spread).argmax()} overflows float64.")
    return scaler._replace(spread=np.where(spread > 0, spread, math.inf))


def standardise(
    backend: Backend, scaler: Scaler, rows: Array, by_id: Array, weights: Array
) -> Scaler:
    """Extend a min-max scaler so that it standardises, given the `rows` that it made.

    The moments come from the distinct points `rows[by_id]`, summed in an order that their ids fix.
    """
    step, total = _SUMMED_VALUES // rows.shape[1] + 1, float(_halving_sum(weights))

    def mean(term: Callable[[Array], Array]) -> Array:
        parts = (slice(start, start + step) for start in range(0, len(by_id), step))
        terms = (term(rows[by_id[part]]) * weights[part, None] for part in parts)
        return sum(map(_halving_sum, terms)) / total

    shift = mean(lambda part: part)
    deviation = backend.xp.sqrt(mean(lambda part: (part - shift) * (part - shift)))
    deviation = backend.xp.where(deviation > 0, deviation, 1.0)
    return scaler._replace(shift=backend.to_host(shift), deviation=backend.to_host(deviation))


def coordinates(
    backend: Backend, scaler: Scaler, X: Array, rows: slice = slice(0, None), out: Array = None
) -> Array:
    """Return the coordinates of the finite `X[rows]`, in `out` or in a new array of the backend."""
    xp, X = backend.xp, X[rows]
    if out is None:
        out = xp.empty((len(X), 3 if scaler.metric == "haversine" else X.shape[1]), scaler.dtype)
    step = backend.batch_size(256 * X.shape[1])

    def convert(start: int) -> float:
        part = backend.asarray(X[start : start + step])
        if scaler.metric == "cosine":
            part = _on_sphere(backend, part, rows.start + start)
        elif scaler.metric == "haversine":
            part = _on_globe(backend, part, rows.start + start)
        elif scaler.origin is not None:
            part = less_origin(part, backend.asarray(scaler.origin))
            for values, operation in (
                (scaler.spread, xp.divide),
                (scaler.shift, xp.subtract),
                (scaler.deviation, xp.divide),
            ):
                if values is not None:
                    operation(part, backend.asarray(values), out=part)
        if part.dtype.kind != "f" or part.itemsize < 8:
            out[start : start + step] = backend.asarray(part, scaler.dtype)
            return 0.0
        sizes = xp.abs(part)
        with np.errstate(over="ignore"):
            out[start : start + step] = xp.where(sizes < _TINY, 0.0, part)
        return float(sizes.max())

    largest = max(backend.map(convert, range(0, len(X), step)))
    if largest > min(_LARGEST, float(np.finfo(scaler.dtype).max)):
        raise ValueError(f"A value of {largest:g} is too large to measure distances. Rescale X.")
    if 0 < largest < _SMALLEST:
        raise ValueError(f"All values are below {_SMALLEST:g}, too small to measure. Rescale X.")
    return out


def _is_long_integer(array: Array) -> bool:
    return array.dtype.kind in "iu" and array.itemsize == 8


def less_origin(rows: Array, origin: Array) -> Array:
    """Subtract in float64, but take 64-bit integers in halves, which convert exactly."""
    if not (_is_long_integer(rows) and _is_long_integer(origin)):
        with np.errstate(over="ignore"):
            return rows.astype(np.float64) - origin.astype(np.float64)
    upper = (rows >> 32).astype(np.float64) - (origin >> 32).astype(np.float64)
    lower = (rows & 0xFFFFFFFF).astype(np.float64) - (origin & 0xFFFFFFFF).astype(np.float64)
    return upper * 2.0**32 + lower


def _column_ranges(X: Array, kept: Array | None) -> tuple[np.ndarray, np.ndarray]:
    d, extremes = X.shape[1], []
    fold = _FOLDED_VALUES // d + 1  # NumPy reduces long rows many times faster than short ones
    step = fold * 1024
    for start in range(0, len(X), step):
        part = X[start : start + step]
        if kept is not None:
            part = part[kept[start : start + step]]
        whole = len(part) // fold * fold
        if whole:
            folded = part[:whole].reshape(-1, fold * d)
            extremes += [folded.min(axis=0).reshape(-1, d), folded.max(axis=0).reshape(-1, d)]
        extremes.append(part[whole:])
    stacked = np.concatenate([to_numpy(part) for part in extremes])
    return stacked.min(axis=0), stacked.max(axis=0)


def _halving_sum(values: Array) -> Array:
    """Sum along the first axis by adding halves, which gives the same bits on every backend."""
    while len(values) > 1:
        half = (len(values) + 1) // 2
        values, rest = values[:half].copy(), values[half:]
        values[: len(rest)] += rest
    return values[0]


def _on_sphere(backend: Backend, rows: Array, first_row: int) -> Array:
    xp = backend.xp
    unit = rows.astype(np.float64)
    largest = xp.abs(unit).max(axis=1)
    if not bool(largest.all()):
        raise ValueError(
            f"Row {first_row + int(largest.argmin())} is all zeros, so it has no direction for "
            "metric='cosine'. Drop such rows."
        )
    unit /= largest[:, None]  # no overflow in the norm, and exact multiples become equal
    unit /= xp.sqrt(backend.distance_tile(unit, xp.zeros((1, unit.shape[1]))))
    return unit


def _on_globe(backend: Backend, rows: Array, first_row: int) -> Array:
    xp = backend.xp
    if rows.shape[1] != 2:
        raise ValueError(
            f"metric='haversine' takes 2 columns, latitude and longitude; got {rows.shape[1]}."
        )
    latitude, longitude = rows[:, 0].astype(np.float64), rows[:, 1].astype(np.float64)
    slack = 1 + 1e-6  # float32 rounds a right angle up
    outside = (xp.abs(latitude) > math.pi / 2 * slack) | (xp.abs(longitude) > math.tau * slack)
    if bool(outside.any()):
        row = int(outside.argmax())
        raise ValueError(
            f"Row {first_row + row} ({float(latitude[row]):g}, {float(longitude[row]):g}) is not a "
            "latitude and a longitude in radians, which metric='haversine' takes. Convert degrees "
            "with numpy.radians."
        )
    ring = xp.cos(latitude)
    return xp.stack([ring * xp.cos(longitude), ring * xp.sin(longitude), xp.sin(latitude)], axis=1)
