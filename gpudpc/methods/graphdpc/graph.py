"""The neighbour graph: how many neighbours, the data's dimension, and each point's sparseness."""

import math
from typing import NamedTuple

import numpy as np

from gpudpc.backend import Array, Backend
from gpudpc.backend.links import Edges
from gpudpc.backend.runs import by_batch
from gpudpc.index import Index, Neighbors
from gpudpc.methods.graphdpc.regime import blend_of, regime_of

_WIDE = 12  # columns beyond which twice the neighbours cost a search little more
_SAMPLE = 2000  # rows from which the dimension is estimated
_NEAREST = 10  # neighbours from which it is estimated
# Along a curve, one chance gap in 10,000 is wider than 10 neighbours reach, and twice as many
# neighbours mend that. They may also join two curves, so they wait until such a gap is likely,
# except in a single column.
_CURVE_DIMENSION, _LONG_CURVE, _LONG_COLUMN = 1.2, 5000, 500
_JUMP = 3.0  # from one neighbour's distance to the next, where a tight group ends
_LEVEL_STEP = 2.0**-24  # coarse enough to hide the last bits of log, which differ by backend
_FLOOR = 1e-12
_FAINT = 8.0  # the d² / (s(i) s(j)) beyond which a walk does not take an edge


class Graph(NamedTuple):
    """The edges, and what was learnt of the data on the way."""

    edges: Edges
    dimension: float
    blend: float
    n_neighbors: int  # as asked for, unless the data is a long curve or too small


def most_neighbors(n_neighbors: int, n_points: int, n_columns: int) -> int:
    """Return how many neighbours to search for."""
    wanted = n_neighbors * (2 if n_columns > _WIDE else 1)
    return min(wanted, max(3, n_points // 8), n_points - 1)


def build_graph(index: Index, weights: Array, n_neighbors: int) -> Graph:
    """Search two or more points, whose weights have a mean of 1."""
    backend, xp = index.backend, index.backend.xp
    distances, neighbors = _search(index, n_neighbors)
    sample = backend.to_host(distances[index.sample(_SAMPLE)])
    dimension = _estimate_dimension(sample[:, :_NEAREST], index.dimension or math.inf)
    is_long = index.size > (_LONG_COLUMN if index.dimension == 1 else _LONG_CURVE)
    if dimension < _CURVE_DIMENSION and is_long:
        n_neighbors *= 2
        if distances.shape[1] < n_neighbors:
            del distances, neighbors
            distances, neighbors = _search(index, n_neighbors)
    n_columns = index.dimension or round(dimension if dimension < 3.5 else 3 * dimension)
    blend = blend_of(n_columns, dimension)

    k = min(distances.shape[1], round(n_neighbors * (1 + blend)))
    if index.size <= 8 * n_neighbors:
        k = _before_jump(sample[:, :k])
    distances, neighbors = (xp.ascontiguousarray(part[:, :k]) for part in (distances, neighbors))
    spacing, regime = backend.links.row_means(distances), regime_of(blend)
    levels = _levels(backend, spacing, neighbors, weights, n_columns, regime.smoothing)
    mutual = backend.mutual_mask(neighbors)
    constants = (regime.sharpness, regime.one_way, _FLOOR)
    edges = Edges(distances, neighbors, mutual, spacing, levels, weights, *constants)
    return Graph(edges, dimension, blend, min(k, n_neighbors))


def _search(index: Index, n_neighbors: int) -> Neighbors:
    found = index.knn(most_neighbors(n_neighbors, index.size, index.dimension or 1))
    return found if index.dimension else _fill_gaps(index, found)


def walkable(index: Index, edges: Edges) -> Array:
    """Put a point's own position in place of each neighbour that is far off, and return them.

    Else a walk would drain a far group of fewer points than a list holds.
    """
    xp, own = index.backend.xp, index.positions()
    neighbors, root = edges.neighbors, xp.sqrt(edges.spacing * math.sqrt(_FAINT))

    def mend(rows: slice) -> None:
        far = edges.distances[rows] > root[rows, None] * xp.take(root, neighbors[rows])
        xp.copyto(neighbors[rows], own[rows, None], where=far)

    by_batch(index.backend, neighbors.shape, mend)
    return neighbors


def _levels(
    backend: Backend, spacing: Array, neighbors: Array, weights: Array, root: int, smoothing: float
) -> Array:
    """Return each point's sparseness, as the log of a length."""
    xp, k = backend.xp, neighbors.shape[1]
    levels = xp.log(spacing)
    if float(weights.min()) < float(weights.max()):
        around = weights + k * backend.links.neighbor_means(weights, neighbors)
        levels -= xp.log(around / (k + 1)) / root
    levels += smoothing * (backend.links.neighbor_means(levels, neighbors) - levels)
    # Steps are counted from the lowest level, so that the unit of length breaks no tie.
    lowest = float(levels.min())
    return xp.rint((levels - lowest) / _LEVEL_STEP) * _LEVEL_STEP + lowest


def _fill_gaps(index: Index, found: Neighbors) -> Neighbors:
    """Give precomputed lists positive, finite lengths: a missing entry repeats the one before."""
    xp, distances = index.backend.xp, found.distances
    usable = distances[xp.isfinite(distances) & (distances > 0)]
    least, most = (float(usable.min()), float(usable.max())) if len(usable) else (1.0, 1.0)
    last = xp.full(index.size, most)
    for slot in range(distances.shape[1]):
        last = xp.where(
            xp.isfinite(distances[:, slot]), xp.maximum(distances[:, slot], least), last
        )
        distances[:, slot] = last
    return found


def _estimate_dimension(distances: np.ndarray, most: float) -> float:
    """Return Levina and Bickel's estimate, from how fast the neighbours' distances grow."""
    shares = (distances[:, :-1] / distances[:, -1:]).astype(np.float32)  # its log is far faster
    logs = np.log(np.maximum(shares, np.finfo(np.float32).tiny))
    growth = -float(logs.mean(dtype=np.float64)) if logs.size else 0.5
    return round(min(max(1 / max(growth, 0.01), 1.0), most), 3)


def _before_jump(distances: np.ndarray) -> int:
    """Count the neighbours before most points' lists leave a tight group, or all of them."""
    leaves = (distances[:, 1:] > _JUMP * distances[:, :-1]).mean(axis=0) > 0.75
    return int(leaves.argmax()) + 1 if leaves.any() else distances.shape[1]
