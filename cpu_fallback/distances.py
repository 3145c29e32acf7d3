"""Exact squared distances, for tiles and for pairs."""

import numpy as np

from cpu_fallback.jit import helper, jit
from cpu_fallback.lanes import LANES, leaf_distances
from cpu_fallback.pool import Pool

_GRAIN_VALUES = 1 << 21
_CACHED_QUERIES = 32


def pack_leaves(pool: Pool, points: np.ndarray) -> np.ndarray:
    """Lay (n, d) points out as float64 (n / 16, d, 16), with NaN in the last leaf's spare lanes."""
    n, d = points.shape
    full, rest = divmod(n, LANES)
    leaves = np.empty((full + (rest > 0), d, LANES))
    whole = points[: n - rest].reshape(full, LANES, d).transpose(0, 2, 1)

    def pack(start: int, stop: int) -> None:
        leaves[start:stop] = whole[start:stop]

    pool.run(pack, full, _GRAIN_VALUES // (8 * LANES * d) + 1)
    if rest:
        leaves[full] = np.nan
        leaves[full, :, :rest] = points[n - rest :].T
    return leaves


def distance_tile(pool: Pool, queries: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return the (m, n) squared distances between two matrices."""
    tile = np.empty((len(queries), len(points)))
    grain = max(1, _GRAIN_VALUES // max(1, points.size))
    pool.run(_fill_tile, len(queries), grain, queries, pack_leaves(pool, points), tile)
    return tile


def pair_distances(
    pool: Pool, points: np.ndarray, first: np.ndarray, second: np.ndarray
) -> np.ndarray:
    """Return the squared distance between `points[first[i]]` and `points[second[i]]`."""
    squared = np.empty(len(first))
    grain = _GRAIN_VALUES // (4 * points.shape[1] + 32) + 1
    pool.run(_fill_pairs, len(first), grain, points, first, second, squared)
    return squared


@helper
def insert_point(
    squared: np.ndarray,
    positions: np.ndarray,
    query: int,
    length: int,
    ties: np.ndarray,
    apart: float,
    point: int,
) -> None:
    """Offer a point to the first `length` slots of a query's row in a search."""
    row, slot = np.uint64(query), length
    while slot > 0 and apart <= squared[row, np.uint64(slot - 1)]:
        held, other = squared[row, np.uint64(slot - 1)], positions[row, np.uint64(slot - 1)]
        if apart == held and (other < 0 or ties[other] < ties[point]):
            break
        if slot < length:
            squared[row, np.uint64(slot)], positions[row, np.uint64(slot)] = held, other
        slot -= 1
    if slot < length:
        squared[row, np.uint64(slot)], positions[row, np.uint64(slot)] = apart, point


@jit
def _fill_tile(
    start: int, stop: int, queries: np.ndarray, leaves: np.ndarray, tile: np.ndarray
) -> None:
    d, n = queries.shape[1], tile.shape[1]
    batch, apart = np.empty((min(_CACHED_QUERIES, stop - start), d)), np.empty(LANES)
    for first in range(start, stop, _CACHED_QUERIES):
        count = min(_CACHED_QUERIES, stop - first)
        for i in range(count):
            for column in range(d):
                batch[i, column] = queries[first + i, column]
        for leaf in range(len(leaves)):
            for i in range(count):
                leaf_distances(leaves, leaf, batch[i], d, 0.0, apart, 0)
                for lane in range(min(LANES, n - leaf * LANES)):
                    tile[first + i, leaf * LANES + lane] = apart[lane]


@jit
def _fill_pairs(
    start: int,
    stop: int,
    points: np.ndarray,
    first: np.ndarray,
    second: np.ndarray,
    squared: np.ndarray,
) -> None:
    for i in range(start, stop):
        a, b, total = points[first[i]], points[second[i]], 0.0
        for column in range(points.shape[1]):
            apart = np.float64(a[column]) - np.float64(b[column])
            total += apart * apart
        squared[i] = total
