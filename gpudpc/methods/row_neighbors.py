"""Turn the neighbours of distinct points into neighbours of rows, some of which may be equal."""

import numpy as np

from gpudpc.backend import Array
from gpudpc.backend.runs import tally
from gpudpc.index import Index, Neighbors


def row_neighbors(index: Index, row_points: Array, first_rows: Array, k: int) -> Neighbors:
    """Return each row's k nearest other rows, given each row's point and each point's first row."""
    backend, xp = index.backend, index.backend.xp
    distances, points = index.knn(min(k, index.size - 1))
    if index.size == len(row_points):
        rows = backend.take_rows(first_rows[:, None], points.ravel()).reshape(points.shape)
        return Neighbors(*(backend.take_rows(part, row_points) for part in (distances, rows)))

    # List k + 1 rows for each point: its own copies, then those of each neighbour in turn.
    counts = tally(backend, row_points, index.size)
    starts, copies = xp.cumsum(counts) - counts, xp.argsort(row_points, kind="stable")
    listed = Neighbors(xp.empty((index.size, k + 1)), xp.empty((index.size, k + 1), np.int32))
    step = backend.batch_size(2048)

    def list_rows(start: int) -> None:
        part = slice(start, min(start + step, index.size))
        own = point = xp.arange(part.start, part.stop)
        turn, used, apart = xp.zeros_like(own), xp.zeros_like(own), xp.zeros(len(own))
        for slot in range(k + 1):
            spent = xp.flatnonzero(used == counts[point])
            point = point.copy()
            point[spent] = points[own[spent], turn[spent]]
            apart[spent] = distances[own[spent], turn[spent]]
            turn[spent] += 1
            used[spent] = 0
            listed.distances[part, slot] = apart
            listed.positions[part, slot] = copies[starts[point] + used]
            used += 1

    backend.map(list_rows, range(0, index.size, step))
    # A row drops itself from its point's list, or the last entry if it is not there. Its copies
    # are all at distance 0, so the distances simply lose their first entry.
    rows = backend.take_rows(listed.positions, row_points)
    place = xp.empty_like(copies)
    place[copies] = xp.arange(len(copies)) - starts[row_points[copies]]
    rows = xp.where(xp.arange(k) < place[:, None], rows[:, :-1], rows[:, 1:])
    return Neighbors(backend.take_rows(backend.asarray(listed.distances[:, 1:]), row_points), rows)
