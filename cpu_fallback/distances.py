"""Exact squared distances, for tiles and for pairs."""

import numpy as np

from cpu_fallback.jit import helper, jit
from cpu_fallback.lanes import LANES, leaf_distances
from cpu_fallback.pool import Pool

_GRAIN_VALUES = 1 << 21
_CACHED_QUERIES = 32


def pack_leaves(points: np.ndarray) -> np.ndarray:
    """Lay (n, d) points out as float64 (n / 16, d, 16), with NaN in the last leaf's spare lanes."""
    n, d = points.shape
    full, rest = divmod(n, LANES)
    leaves = np.empty((full + (rest > 0), d, LANES))
    leaves[:full] = points[: n - rest].reshape(full, LANES, d).transpose(0, 2, 1)
    if rest:
        leaves[full] = np.nan
        leaves[full, :, :rest] = points[n - rest :].T
    return leaves


def distance_tile(pool: Pool, queries: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return the (m, n) squared distances between two matrices."""
    tile = np.empty((len(queries), len(points)))
    grain = max(1, _GRAIN_VALUES // max(1, points.size))
    pool.run(_fill_tile, len(queries), grain, queries, pack_leaves(points), tile)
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
def squared_distance(first: np.ndarray, i: int, second: np.ndarray, j: int) -> float:
    """Return the squared distance between row i of one matrix and row j of another."""
    total = 0.0
    for column in range(first.shape[1]):
        apart = np.float64(first[i, column]) - np.float64(second[j, column])
        total += apart * apart
    return total


@jit
def _fill_tile(
    start: int, stop: int, queries: np.ndarray, leaves: np.ndarray, tile: np.ndarray
) -> None:
    d, n = queries.shape[1], tile.shape[1]
    batch, apart = np.empty((_CACHED_QUERIES, d)), np.empty(LANES)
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
        squared[i] = squared_distance(points, first[i], points, second[i])
