"""DPC (Rodriguez and Laio, 2014), and its comparative and fuzzy forms, CDPC and FCDPC."""

from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from gpudpc import progress
from gpudpc.backend import Array, Backend, Profile
from gpudpc.backend.runs import by_batch, inverse
from gpudpc.index import Index, Neighbors
from gpudpc.methods.clustering import Clustering, falling_order, peak_places, rounded
from gpudpc.methods.count import count_from_scores
from gpudpc.methods.radius.defaults import N_LISTED, Window, default_window
from gpudpc.methods.radius.lists import listed_denser, listed_sparser, listed_sum
from gpudpc.methods.radius.pairs import FEW_COLUMNS, distance_quantile, few_columns, radius_bytes

Score: TypeAlias = Literal["delta", "comparative"]

_OUTLYING = 0.1  # of the mean density
_BLUR = 0.25  # in radii
_OWN_BYTES = 160
_LISTED_BYTES = 18


class Analysis(NamedTuple):
    """The decision graph. Arrays follow the index's positions."""

    radius: float
    density: Array  # (n,)
    rank: Array  # (n,) int32, 0 for the densest point
    parents: Array  # (n,) int32: the nearest denser point; the densest is its own
    delta: Array  # (n,)
    scores: Array  # (n,)
    n_found: int  # the number of clusters, for a user who gives none
    # (n, K) int32: each point's listed neighbours within the radius, padded with itself. None
    # where the index finds the borders.
    close: Array | None


def analyse(
    index: Index,
    weights: Array,
    profile: Profile,
    score: Score,
    quantile: float | None,
    radius: float | None,
) -> Analysis:
    """Find every point's density, parent and score."""
    backend, xp = index.backend, index.backend.xp
    progress.stage("radius")
    window = _window(index, weights, profile, quantile, radius)

    progress.stage("density")
    # In few columns a tree finds parents and borders at little cost, so no list is kept.
    lists = index.knn(window.n_listed) if window.n_listed and not few_columns(index) else None
    if window.n_listed:
        density = listed_sum(index, lists, window.n_listed, weights, profile, window.radius)
    else:
        density = index.radius_sum(window.radius, weights, profile, reach=window.reach)
    density += weights if profile == "fuzzy" else xp.maximum(weights - 1.0, 0.0)
    order = falling_order(backend, density, index.ids)
    rank = inverse(backend, order)

    progress.stage("nearest denser points")
    top, bottom = order[:1], order[-1:]
    delta, parents = _nearest_denser(index, lists, rank)
    delta[top], usual_span = _spans(index, top)
    parents[top] = top
    margins = delta.copy()
    if score == "comparative":
        margins -= _nearest_sparser(index, lists, rank)
        margins[bottom] = 0.0
    scores = density * margins

    margins[top] += usual_span - delta[top]  # so that no outlier inflates the top score
    # Smoothing keeps chance peaks a radius apart, which must not pass for a gap above the rest.
    margins += _BLUR * window.radius * (margins > 0)
    count = count_from_scores(backend, _softened(backend, density) * margins)

    close = None
    if lists is not None:
        close = xp.where(
            lists.distances < window.radius, lists.positions, index.positions()[:, None]
        )
    return Analysis(window.radius, density, rank, parents, delta, scores, count, close)


def cut(
    index: Index, analysis: Analysis, n_clusters: int | None, peaks: Array | None, noise: bool
) -> Clustering:
    """Label the points from the given peaks, or else from the best scores."""
    backend, xp = index.backend, index.backend.xp
    progress.stage("labels")
    if peaks is None:
        peaks = _best(backend, analysis, int(n_clusters or analysis.n_found))
    labels = _follow(index, analysis, peaks)
    halo = _halo(index, analysis, labels, len(peaks))
    if noise:
        labels = xp.where(halo, np.int32(-1), labels)
        labels[peaks] = xp.arange(len(peaks), dtype=np.int32)
    reach = analysis.radius if noise else None
    return Clustering(labels, peaks, analysis.density, analysis.delta, halo, analysis.radius, reach)


def _window(
    index: Index, weights: Array, profile: Profile, quantile: float | None, radius: float | None
) -> Window:
    if radius is not None:
        return Window(float(radius))
    if index.size == 1:
        return Window(1.0)  # any radius gives the same
    if quantile is None:
        return default_window(index, profile)
    radius = distance_quantile(index, weights, quantile)
    if radius == 0:
        raise ValueError(
            f"quantile={quantile!r} gives a radius of 0, because at least that share of all pairs "
            "of rows are equal. Pass a larger quantile or a radius, or leave both at None."
        )
    return Window(radius)


def _nearest_denser(index: Index, lists: Neighbors | None, rank: Array) -> Neighbors:
    if lists is None:
        return index.nearest(index.positions(), rank, rank, index.size, ties=rank)
    found = listed_denser(index.backend, lists, rank)
    rest = index.backend.xp.flatnonzero(found.positions < 0)
    found.distances[rest], found.positions[rest] = index.nearest(
        rest, rank, rank[rest], index.size, ties=rank
    )
    return found


def _nearest_sparser(index: Index, lists: Neighbors | None, rank: Array) -> Array:
    """Return xi. A list that holds no less dense point leaves a score of 0 or less anyway."""
    if lists is None:
        return index.nearest(index.positions(), rank, 0, rank).distances
    return listed_sparser(index.backend, lists, rank)


def _spans(index: Index, point: Array) -> tuple[float, float]:
    """Return the distance from one point to the farthest, with and without the farthest 1%."""
    xp = index.backend.xp
    distances = index.pair_distances(xp.zeros(index.size, np.int32) + point, index.positions())
    place = max(0, index.size - 2 - index.size // 100)
    return float(distances.max()), float(xp.partition(distances, place)[place])


def _softened(backend: Backend, density: Array) -> Array:
    """Return the fourth root of the density, and less where it is as low as an outlier's.

    With the density itself, the score of a small cluster is lost among those of chance peaks in a
    large one, and no gap shows the count.
    """
    xp, low = backend.xp, _OUTLYING * float(density.mean())
    if low == 0:
        return density
    level = xp.maximum(density, low)
    share = density / level
    return xp.sqrt(xp.sqrt(level)) * share * share


def _best(backend: Backend, analysis: Analysis, count: int) -> Array:
    """Return the densest point and the `count - 1` best others; ties go to the denser."""
    xp = backend.xp
    scores = xp.where(analysis.rank == 0, np.inf, rounded(backend, analysis.scores))
    least = xp.partition(scores, len(scores) - count)[len(scores) - count]
    above, tied = xp.flatnonzero(scores > least), xp.flatnonzero(scores == least)
    tied = tied[xp.argsort(analysis.rank[tied])[: count - len(above)]]
    return xp.concatenate([above, tied]).astype(np.int32)


def _follow(index: Index, analysis: Analysis, peaks: Array) -> Array:
    """Give each point the label of the first peak among its ancestors."""
    parents = analysis.parents.copy()
    parents[peaks] = peaks
    if int(analysis.rank[peaks].min()) > 0:  # they leave out the densest point, which has no parent
        top = analysis.rank.argmin().reshape(1)
        keys = index.backend.xp.full(index.size, -1, np.int32)
        keys[peaks] = 0
        parents[top] = index.nearest(top, keys).positions
    return peak_places(index.backend, peaks, parents)


def _halo(index: Index, analysis: Analysis, labels: Array, n_clusters: int) -> Array:
    """Mark the points that are no denser than the densest point of their cluster's border."""
    backend, xp = index.backend, index.backend.xp
    on_border = xp.zeros(index.size, np.bool_)
    if (close := analysis.close) is not None:

        def mark(rows: slice) -> None:
            on_border[rows] = (labels[close[rows]] != labels[rows, None]).any(axis=1)

        by_batch(backend, close.shape, mark)
    elif n_clusters > 1:
        others = index.nearest(index.positions(), labels, labels, labels, radius=analysis.radius)
        on_border = others.positions >= 0
    border = xp.flatnonzero(on_border)
    density = rounded(backend, analysis.density)
    return density <= -backend.segment_min(-density[border], labels[border], n_clusters)[labels]


def bytes_per_point(n_points: int, n_columns: int, by_default: bool) -> int:
    """Bound the memory of `analyse` and `cut`, less their tiles."""
    listed = _LISTED_BYTES * N_LISTED if by_default and n_columns > FEW_COLUMNS else 0
    return max(_OWN_BYTES + listed, radius_bytes(n_points))
