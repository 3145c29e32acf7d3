"""Turn the neighbours of distinct points into neighbours of rows, some of which may be equal."""

import numpy as np

from gpudpc.backend import Array, Backend
from gpudpc.backend.runs import by_batch, gather, offsets_of, tally
from gpudpc.index import Index, Neighbors


def row_neighbors(
    index: Index, row_points: Array, first_rows: Array, weights: Array, k: int
) -> Neighbors:
    """Return each row's k nearest other rows. A point's weight is its number of rows."""
    backend, xp, n_rows = index.backend, index.backend.xp, len(row_points)
    lists = index.knn(min(k, index.size - 1))
    counts = weights.astype(np.int32) if index.size < n_rows else None
    lone_rows = first_rows if counts is None else xp.where(counts > 1, np.int32(-1), first_rows)
    rows = gather(backend, lone_rows, lists.positions.ravel()).reshape(lists.positions.shape)
    if rows.shape[1] == k:
        found = Neighbors(
            *(backend.take_rows(part, row_points) for part in (lists.distances, rows))
        )
    else:
        found = Neighbors(xp.empty((n_rows, k)), xp.empty((n_rows, k), np.int32))
    if counts is not None:
        # Only the rows that have a copy, or list a point that has one, need other lists.
        touched = counts > 1
        touched[xp.flatnonzero(rows.ravel() < 0) // max(1, rows.shape[1])] = True
        listed = xp.flatnonzero(gather(backend, touched, row_points))
        _list_copies(backend, lists, counts, first_rows, listed, row_points[listed], found)
    return found


def _list_copies(
    backend: Backend,
    lists: Neighbors,
    counts: Array,
    first_rows: Array,
    rows: Array,
    points: Array,
    found: Neighbors,
) -> None:
    """List for some rows their own copies, then the rows of each neighbouring point in turn.

    `rows` rise, and include every row that has a copy. `points` are their points.
    """
    xp, k = backend.xp, found.positions.shape[1]
    order = xp.argsort(points, kind="stable")
    rows, points = rows[order], points[order]
    starts = offsets_of(backend, tally(backend, points, len(counts)))

    def fill(part: slice) -> None:
        own, point = points[part], points[part].copy()
        place = xp.arange(part.start, part.start + len(own)) - starts[own]  # among its copies
        turn, used, apart = xp.zeros_like(own), xp.zeros_like(own), xp.zeros(len(own))
        for slot in range(k):
            used += (turn == 0) & (used == place)
            spent = xp.flatnonzero(used == counts[point])
            point[spent] = lists.positions[own[spent], turn[spent]]
            apart[spent] = lists.distances[own[spent], turn[spent]]
            turn[spent] += 1
            used[spent] = 0
            later = rows[xp.where(used > 0, starts[point] + used, 0)]
            found.positions[rows[part], slot] = xp.where(used > 0, later, first_rows[point])
            found.distances[rows[part], slot] = apart
            used += 1

    by_batch(backend, (len(rows), k), fill)
