"""The work that does not depend on the count: micro-clusters, their links, and the merge tree."""

from typing import NamedTuple

import numpy as np

from gpudpc import progress
from gpudpc.backend import Array
from gpudpc.backend.links import Edges
from gpudpc.backend.runs import tally
from gpudpc.index import Index
from gpudpc.methods.clustering import peak_places
from gpudpc.methods.graphdpc.bridges import bridge, scout_count
from gpudpc.methods.graphdpc.graph import build_graph, most_neighbors, walkable
from gpudpc.methods.graphdpc.regime import regime_of

_LEAST_WEIGHT = 1e-30  # of the mean; products of lighter weights would underflow


class Analysis(NamedTuple):
    """What every cut needs. The m micro-clusters are numbered in the order of their peaks' ids."""

    density: Array  # (n,)
    parents: Array  # (n,)
    steps: Array  # (n,) the distance to the parent
    groups: Array  # (n,) each point's micro-cluster
    neighbors: Array | None  # (n, K) for walks, which only many dimensions take
    peaks: Array  # (m,)
    sizes: Array  # (m,) points
    totals: Array  # (m, 3) weight, volume, weight times level
    inner: Array  # (m,) the part of the volume whose edges stay inside
    ends: Array  # (n_links, 2)
    sums: Array  # (n_links, 2)
    children: Array  # (m - 1, 2); merge i is node m + i
    records: Array  # (m - 1, 3) the sums and the score of each merge's link
    mean_weight: float  # the unit of the weights above
    n_neighbors: int
    dimension: float
    blend: float


def bytes_per_point(n_neighbors: int, n_points: int, n_columns: int) -> int:
    """Bound the peak memory. In many dimensions most edges become links."""
    return 120 + most_neighbors(n_neighbors, n_points, n_columns) * (24 if n_columns <= 3 else 64)


def build_tree(index: Index, weights: Array, n_neighbors: int) -> Analysis:
    """Build the merge tree."""
    backend, xp = index.backend, index.backend.xp
    mean_weight = float(weights.sum()) / index.size
    if index.size == 1:
        return _single_point(index, mean_weight)
    weights = xp.maximum(weights / mean_weight, _LEAST_WEIGHT)
    progress.stage("finding neighbours")
    edges, dimension, blend, n_neighbors = build_graph(index, weights, n_neighbors)
    regime, k = regime_of(blend), edges.neighbors.shape[1]

    progress.stage("linking micro-clusters")
    reach = min(k, max(3, round(regime.parent_share * k)))
    parents, steps = backend.links.parents(edges, index.ids, reach)
    groups, peaks = _micro_clusters(index, parents)
    ends, sums, totals, inner = _link(index, edges, groups, peaks, scout_count(blend))
    density, neighbors = xp.exp(-edges.levels), walkable(index, edges) if blend else None
    del edges

    progress.stage("merging")
    merges = backend.links.merge(ends, sums, totals, xp.zeros(len(peaks), np.bool_), regime.rule)
    return Analysis(
        density=density,
        parents=parents,
        steps=steps,
        groups=groups,
        neighbors=neighbors,
        peaks=peaks,
        sizes=tally(backend, groups, len(peaks)),
        totals=totals,
        inner=inner,
        ends=ends,
        sums=sums,
        children=backend.asarray(merges[0]),
        records=backend.asarray(merges[1]),
        mean_weight=mean_weight,
        n_neighbors=n_neighbors,
        dimension=dimension,
        blend=blend,
    )


def _micro_clusters(index: Index, parents: Array) -> tuple[Array, Array]:
    """Return each point's micro-cluster, and each micro-cluster's peak."""
    backend, xp = index.backend, index.backend.xp
    peaks = backend.asarray(xp.flatnonzero(parents == index.positions()), np.int32)
    peaks = peaks[xp.argsort(index.ids[peaks])]
    return peak_places(backend, peaks, parents), peaks


def _link(
    index: Index, edges: Edges, groups: Array, peaks: Array, n_scouts: int
) -> tuple[Array, Array, Array, Array]:
    """Return the links that connect the micro-clusters, and their totals and inner volumes."""
    backend, xp, m = index.backend, index.backend.xp, len(peaks)
    ends, sums, inner = backend.links.link(edges, groups, m)
    bridges, bridge_sums = bridge(index, edges, groups, peaks, ends, n_scouts)
    if len(bridges):
        ends, sums = xp.concatenate([ends, bridges]), xp.concatenate([sums, bridge_sums])
        ends, sums = backend.links.contract(ends, sums, xp.arange(m, dtype=np.int32), m)
    weights, cuts = backend.segment_sum(edges.weights, groups, m), sums[:, 0].copy()
    inner = 2 * backend.segment_sum(inner, groups, m)
    volumes = inner.copy()
    for side in range(2):
        volumes += backend.segment_sum(cuts, ends[:, side].copy(), m)
    levels = backend.segment_sum(edges.weights * edges.levels, groups, m)
    return ends, sums, xp.stack([weights, volumes, levels], axis=1), inner


def _single_point(index: Index, weight: float) -> Analysis:
    xp = index.backend.xp
    zero, no_pairs = xp.zeros(1, np.int32), xp.empty((0, 2), np.int32)
    return Analysis(
        density=xp.ones(1),
        parents=zero,
        steps=xp.zeros(1),
        groups=zero,
        neighbors=None,
        peaks=zero,
        sizes=zero + 1,
        totals=xp.ones((1, 3)),
        inner=xp.ones(1),
        ends=no_pairs,
        sums=xp.empty((0, 2)),
        children=no_pairs,
        records=xp.empty((0, 3)),
        mean_weight=weight,
        n_neighbors=1,
        dimension=1.0,
        blend=0.0,
    )
