"""DCM-DPC (Zhao, Wang and Chen): components of dense cores, which then spread by votes."""

from typing import NamedTuple

import numpy as np

from gpudpc import progress
from gpudpc.backend import Array, Backend
from gpudpc.backend.runs import least_by_group, run_offsets
from gpudpc.index import Index
from gpudpc.methods.clustering import Clustering, rounded
from gpudpc.methods.radius.balls import SEED_NEIGHBORS, Balls, ListedBalls
from gpudpc.methods.radius.defaults import N_LISTED, Window, default_core_window
from gpudpc.methods.radius.pairs import FEW_COLUMNS, mean_and_kurtosis, radius_bytes

_CORE_SHARE = 0.9  # of the mean density
_DENSEST = 3.0  # in medians: one tight spot must not raise the mean above all the rest
_LIGHT, _FAINT = 0.25, 1.5  # in thresholds: a component's weight, and its highest density
_DWARFED = 1 / 64  # of the heaviest component
_OWN_BYTES = 160
_LISTED_BYTES = 36


class Analysis(NamedTuple):
    """The whole result, since the method has no count to vary. Arrays follow the positions."""

    radius: float
    density: Array  # (n,)
    labels: Array  # (n,) int32
    peaks: Array  # (k,) int32: each cluster's densest point

    def clustering(self) -> Clustering:
        """Return it in the form that all methods share."""
        return Clustering(
            self.labels.copy(), self.peaks, self.density, radius=self.radius, reach=self.radius
        )


def analyse(
    index: Index,
    weights: Array,
    radius_factor: float | None,
    min_density: float | None,
    radius: float | None,
) -> Analysis:
    """Cluster the points."""
    backend, xp = index.backend, index.backend.xp
    progress.stage("radius")
    radius, _, n_listed = _window(index, weights, radius_factor, radius)

    progress.stage("density")
    balls = ListedBalls(index, radius, n_listed) if n_listed else Balls(index, radius)
    density = balls.weigh(weights) + weights
    level = rounded(backend, density)
    threshold = _default_threshold(backend, level) if min_density is None else float(min_density)
    is_core = level > rounded(backend, xp.full(1, threshold))

    progress.stage("cores")
    groups = balls.join(is_core)
    if min_density is None:
        is_core &= ~_specks(backend, groups, weights * is_core, level, threshold)
    is_first = is_core & (groups == index.positions())
    labels = xp.where(is_core, (xp.cumsum(is_first) - 1).astype(np.int32)[groups], np.int32(-1))
    cores = xp.flatnonzero(is_core)
    peaks = cores[
        least_by_group(backend, labels[cores], int(is_first.sum()), -level[cores], index.ids[cores])
    ]

    progress.stage("votes")
    _spread(index, balls, weights, labels)
    return Analysis(radius, density, labels, peaks.astype(np.int32))


def _window(
    index: Index, weights: Array, radius_factor: float | None, radius: float | None
) -> Window:
    if radius is not None:
        return Window(float(radius))
    if index.size == 1:
        return Window(1.0)  # any radius gives the same
    if radius_factor is None:
        return default_core_window(index)
    mean, kurtosis = mean_and_kurtosis(index, weights)
    # The moments' last bits depend on the size of the tiles.
    exact = index.backend.xp.full(1, radius_factor * mean / kurtosis)
    return Window(float(rounded(index.backend, exact)[0]) or 1.0)


def _default_threshold(backend: Backend, density: Array) -> float:
    xp, middle = backend.xp, len(density) // 2
    mean = xp.minimum(density, _DENSEST * xp.partition(density, middle)[middle]).mean()
    return float(rounded(backend, _CORE_SHARE * mean.reshape(1))[0])


def _specks(
    backend: Backend, groups: Array, core_weights: Array, density: Array, threshold: float
) -> Array:
    """Mark the points of components that are light, or both faint and dwarfed by another.

    Chance lifts such specks above any threshold, and votes would grow each into a cluster.
    """
    sizes = rounded(backend, backend.segment_sum(core_weights, groups, len(groups)))
    tops = -backend.segment_min(-density, groups, len(groups))
    largest = float(sizes.max())
    light = sizes < min(_LIGHT * threshold, largest)
    return (light | ((sizes < _DWARFED * largest) & (tops < _FAINT * threshold)))[groups]


def _spread(index: Index, balls: Balls | ListedBalls, weights: Array, labels: Array) -> None:
    """Label, in rounds and in place, every point that a chain of balls leads to."""
    backend, xp = index.backend, index.backend.xp
    newest = xp.flatnonzero(labels >= 0)
    n_waiting = index.size - len(newest)
    chosen = xp.full(index.size, -1, np.int32)
    is_contested = xp.zeros(index.size, np.bool_)
    while n_waiting and len(newest):
        reached = [newest[:0]]
        for points, offered in balls.offers(labels, newest, n_waiting):
            points, least, most = _label_ranges(backend, points, offered)
            before = chosen[points]
            is_contested[points] |= (least != most) | ((before >= 0) & (before != least))
            chosen[points] = least
            reached.append(points[before < 0])
        newest = xp.sort(xp.concatenate(reached))
        queries = newest[is_contested[newest]]
        for places, voters, distances in balls.members(queries):
            votes = xp.flatnonzero(labels[voters] >= 0)
            places, winners = _vote(
                index, weights, labels, places[votes], voters[votes], distances[votes]
            )
            chosen[queries[places]] = winners
        labels[newest] = chosen[newest]
        n_waiting -= len(newest)


def _label_ranges(backend: Backend, points: Array, offered: Array) -> tuple[Array, Array, Array]:
    """Return the distinct points, and the lowest and the highest label offered to each."""
    xp = backend.xp
    keys = xp.sort(points.astype(np.int64) << 32 | offered)
    points, offered = keys >> 32, (keys & 0xFFFFFFFF).astype(np.int32)
    edges = run_offsets(backend, points)
    return points[edges[:-1]], offered[edges[:-1]], offered[edges[1:] - 1]


def _vote(
    index: Index, weights: Array, labels: Array, places: Array, voters: Array, distances: Array
) -> tuple[Array, Array]:
    """Return the distinct places, and the label with the most weight among each one's voters.

    A tie goes to the nearest voter among the tied labels.
    """
    backend, xp = index.backend, index.backend.xp
    ballots = places.astype(np.int64) * index.size + labels[voters]
    kinds, kind = xp.unique(ballots, return_inverse=True)
    totals = backend.segment_sum(weights[voters], kind.astype(np.int32), len(kinds))
    asked, ask = xp.unique(kinds // index.size, return_inverse=True)
    keys = -rounded(backend, totals)[kind], distances, index.ids[voters]
    best = least_by_group(backend, ask.astype(np.int32)[kind], len(asked), *keys)
    return asked, labels[voters[best]]


def bytes_per_point(n_points: int, n_columns: int, by_default: bool) -> int:
    """Bound the memory of `analyse`, less its tiles."""
    n_listed = N_LISTED if by_default else SEED_NEIGHBORS
    listed = _LISTED_BYTES * n_listed if n_columns > FEW_COLUMNS else 0
    return max(_OWN_BYTES + listed, radius_bytes(n_points))
