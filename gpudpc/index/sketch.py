"""Sketches: wide rows projected on their few main axes, where comparing them costs far less.

Rows and axes are rounded to whole numbers first. Their products then add up exactly in float64, so
a row's sketch has the same bits in any batch, under any BLAS and on any backend.
"""

from typing import NamedTuple

import numpy as np
from sklearn.utils.extmath import randomized_svd

from gpudpc.backend import Array, Backend
from gpudpc.backend.host import single_threaded_blas
from gpudpc.index.base import spread_sample
from gpudpc.index.tiles import TileIndex

_WIDTHS = (16, 24, 32, 48, 64, 96, 128, 192, 256)
_LEAST_SHRINKAGE = 3  # a wider sketch would not repay measuring its shortlist again
_MOST_ROWS, _POINTS_PER_ROW, _ROWS_PER_AXIS = 2048, 32, 4  # of the sample that gives the axes
_ROW_BITS, _SPARE_BITS, _AXIS_BITS = 18, 10, 12  # with 2^26 columns, a sum still fits 53 bits
# A width suits if it ranks nearly all of a point's nearest few among a few more.
_TRIALS, _NEAREST, _SHORTLIST, _RIVALS, _KEPT_SHARE = 128, 16, 24, 64, 0.985


class Projection(NamedTuple):
    """sketch = round((row - origin) / unit) · axes, as NumPy arrays."""

    origin: np.ndarray  # (d,)
    unit: float
    axes: np.ndarray  # (d, width) whole numbers


def most_width(n_points: int, n_columns: int) -> int:
    """Bound the columns of a sketch, which are float32; 0 where there will be none."""
    most = min(n_columns // _LEAST_SHRINKAGE, _sample_size(n_points) // _ROWS_PER_AXIS)
    return max((width for width in _WIDTHS if width <= most), default=0)


def fit_projection(pool: TileIndex, n_points: int) -> Projection | None:
    """Find the fewest axes that tell near from far in a sample of the points, if a few do."""
    backend, most = pool.backend, most_width(n_points, pool.points.shape[1])
    if not most:
        return None
    picks = spread_sample(pool.size, _sample_size(n_points), 2)
    widest = _main_axes(backend.to_host(pool.take(backend.asarray(picks))), most)

    trials = pool.sample(_TRIALS)
    rivals = backend.to_host(pool.knn(_RIVALS, trials).positions)
    sketches = backend.to_host(project(backend, widest, pool.points))
    centres = sketches[backend.to_host(trials), None]
    squared, done = np.zeros(rivals.shape), 0
    for width in _WIDTHS[: _WIDTHS.index(most) + 1]:
        apart = sketches[rivals, done:width].astype(np.float64) - centres[..., done:width]
        squared, done = squared + np.square(apart).sum(axis=2), width
        too_far = np.sort(squared, axis=1)[:, _SHORTLIST, None]
        if (squared[:, :_NEAREST] < too_far).mean() >= _KEPT_SHARE:
            return widest._replace(axes=widest.axes[:, :width].copy())
    return None


def project(backend: Backend, projection: Projection, rows: Array) -> Array:
    """Return the sketches of some rows of the backend."""
    origin, axes = backend.asarray(projection.origin), backend.asarray(projection.axes)
    sketches = backend.xp.empty((len(rows), axes.shape[1]), np.float32)
    step = backend.batch_size(128 * rows.shape[1])

    def fill(start: int) -> None:
        whole = _whole(backend.xp, rows[start : start + step], origin, projection.unit)
        sketches[start : start + step] = whole @ axes

    backend.map(fill, range(0, len(rows), step))
    return sketches


def _sample_size(n_points: int) -> int:
    return min(_MOST_ROWS, n_points // _POINTS_PER_ROW)


def _whole(xp: Array, rows: Array, origin: Array, unit: float) -> Array:
    """Count each value in units from the origin. A far outlier is pulled in."""
    values, most = rows - origin, unit * 2.0 ** (_ROW_BITS + _SPARE_BITS)
    xp.clip(values, -most, most, out=values)
    values *= 1 / unit
    return xp.rint(values, out=values)


def _main_axes(sample: np.ndarray, width: int) -> Projection:
    origin = np.median(sample, axis=0).astype(np.float64)
    unit = 2.0 ** (np.frexp(np.median(np.abs(sample - origin).max(axis=1)))[1] - _ROW_BITS)
    whole = _whole(np, sample, origin, unit)
    whole -= whole.mean(axis=0)
    with single_threaded_blas():  # so that the axes do not follow the number of threads
        axes = randomized_svd(whole, width, n_iter=2, random_state=0)[2].T
    return Projection(origin, float(unit), np.rint(axes * 2.0**_AXIS_BITS))
