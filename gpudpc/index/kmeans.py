"""Split points into cells by a few rounds of k-means on a fixed sample."""

import math

import numpy as np

from gpudpc.backend import Array, Backend
from gpudpc.backend.runs import tally
from gpudpc.index.base import spread_sample
from gpudpc.index.tiles import TileIndex

_TRAINING_POINTS = 32  # to a cell
_ROUNDS = 5


def flat_index(backend: Backend, centres: Array) -> TileIndex:
    """Index a few rows exactly, with their numbers as ids."""
    return TileIndex(backend, centres, backend.xp.arange(len(centres), dtype=np.int32))


def find_cells(points: TileIndex, by_id: Array) -> tuple[Array, Array]:
    """Return the cells' centres, and the cell of each of `points.points`.

    `by_id` lists the rows that are distinct points, in the order of their ids.
    """
    backend, xp = points.backend, points.backend.xp
    n_cells = round(math.sqrt(len(by_id)))
    count = max(n_cells, min(_TRAINING_POINTS * n_cells, len(by_id) // 8))  # as budgeted
    sample = points.take(by_id[backend.asarray(spread_sample(len(by_id), count, 0))])
    centres = sample[backend.asarray(spread_sample(len(sample), n_cells, 1))]
    for _ in range(_ROUNDS):
        cells = flat_index(backend, centres).query(sample, 1).positions[:, 0]
        centres = _means(backend, sample, backend.asarray(cells), len(centres))
    return centres, xp.ravel(flat_index(backend, centres).query(points.points, 1).positions)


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
