"""Split points into cells by a few rounds of k-means on a fixed sample."""

import math

import numpy as np

from gpudpc.backend import Array, Backend
from gpudpc.backend.runs import tally
from gpudpc.index.base import spread_sample
from gpudpc.index.tiles import flat_index

_TRAINING_POINTS = 32  # to a cell
_ROUNDS = 8


def training_ids(n_points: int) -> np.ndarray:
    """Pick the points from which the centres are found."""
    n_cells = _count_cells(n_points)
    count = max(n_cells, min(_TRAINING_POINTS * n_cells, n_points // 8))  # as budgeted
    return spread_sample(n_points, count, 0)


def find_centres(backend: Backend, sample: Array, n_points: int) -> Array:
    """Return the centres of the cells for this many points, with near ones next to each other."""
    centres = sample[backend.asarray(spread_sample(len(sample), _count_cells(n_points), 1))]
    for _ in range(_ROUNDS):
        centres = _means(backend, sample, nearest_cells(backend, centres, sample), len(centres))
    return centres[backend.asarray(_tour(backend.to_host(centres)))]


def nearest_cells(backend: Backend, centres: Array, rows: Array) -> Array:
    """Return the cell of each row, which may be on the host."""
    return backend.xp.ravel(flat_index(backend, centres).query(rows, 1).positions)


def _tour(centres: np.ndarray) -> np.ndarray:
    """Order the cells so that a run of queries probes few of them, which then stay in cache."""
    from scipy.cluster.hierarchy import leaves_list, ward

    return leaves_list(ward(centres)) if len(centres) > 2 else np.arange(len(centres))


def _count_cells(n_points: int) -> int:
    return round(math.sqrt(n_points))


def _means(backend: Backend, rows: Array, groups: Array, n_groups: int) -> Array:
    """Return the mean row of each group that is not empty."""
    xp = backend.xp
    counts = tally(backend, groups, n_groups)
    sums = xp.empty((n_groups, rows.shape[1]))
    step = backend.batch_size(32 * len(rows))
    for start in range(0, rows.shape[1], step):
        values = backend.asarray(rows[:, start : start + step], np.float64)
        width = values.shape[1]
        slots = groups[:, None] * width + xp.arange(width, dtype=np.int32)
        total = backend.segment_sum(values.ravel(), slots.ravel(), n_groups * width)
        sums[:, start : start + step] = total.reshape(n_groups, width)
    return backend.asarray(sums[counts > 0] / counts[counts > 0][:, None], rows.dtype)
