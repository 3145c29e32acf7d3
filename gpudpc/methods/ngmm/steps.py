"""The steps of NGMM in order: first those that serve every count, then the cut."""

import numpy as np

from gpudpc import progress
from gpudpc.backend import Array, Backend
from gpudpc.backend.runs import tally
from gpudpc.index import Index, Neighbors
from gpudpc.methods.clustering import Clustering, falling_order, peak_places
from gpudpc.methods.mutual_graph import mutual_graph
from gpudpc.methods.ngmm.analysis import Analysis
from gpudpc.methods.ngmm.count import find_count
from gpudpc.methods.ngmm.labels import adopt, merge
from gpudpc.methods.ngmm.merging import best_links
from gpudpc.methods.ngmm.peaks import find_cores, representatives
from gpudpc.methods.ngmm.similarity import MicroClusters

_SMALL_MICRO_CLUSTER = 50  # points; comparing larger ones costs many times the rest of a fit


def bytes_per_point(n_neighbors: int, geodesics: str) -> int:
    """Bound the peak memory: the lists, the graph and its borders, and one search's scratch."""
    return (64 * n_neighbors + 400) * (2 if geodesics == "cugraph" else 1)


def analyse(
    index: Index,
    weights: Array,
    n_clusters: int | None,
    n_neighbors: int,
    similarity: str,
    geodesics: str,
) -> Analysis:
    """Find the graph, the densities, the micro-clusters and their spanning forest.

    The count only says which of the costly components need their forest now.
    """
    backend = index.backend
    paths = backend.paths.engine(geodesics)
    progress.stage("finding neighbours")
    neighbors = index.knn(min(n_neighbors, index.size - 1))
    graph = mutual_graph(backend, neighbors)
    progress.stage("measuring density")
    density = paths.density(graph)
    order = falling_order(backend, density, index.ids)
    parents = representatives(backend, graph, order)
    progress.stage("finding denser cores")
    cores, deltas, leaders = find_cores(backend, paths, graph, index.ids, order, parents)
    analysis = Analysis(*neighbors, density, parents, cores, deltas, leaders, cores[:0], cores[:0])

    progress.stage("comparing micro-clusters")
    micro = MicroClusters(backend, paths, graph, weights, cores, parents)
    wanted = _contested(backend, analysis, _best_cores(index, analysis, n_clusters))
    if similarity == "mean":
        sizes = micro.sizes.astype(np.float64)
        excess = sizes * (sizes - _SMALL_MICRO_CLUSTER)
        wanted |= backend.segment_sum(excess, leaders[micro.places], len(cores))[leaders] <= 0
    first, second = best_links(micro, similarity, wanted)
    return analysis._replace(link_firsts=first, link_seconds=second)


def cut(
    index: Index,
    weights: Array,
    analysis: Analysis,
    n_clusters: int | None,
    peaks: Array | None,
    similarity: str,
) -> Clustering:
    """Label the points from the given peaks, or else from the best `n_clusters` cores.

    The engines agree, so any search here takes the one that a model finds wherever it is opened.
    """
    backend, xp = index.backend, index.backend.xp
    progress.stage("merging micro-clusters")
    if peaks is None:
        peaks = analysis.cores[_best_cores(index, analysis, n_clusters)]
        if n_clusters is not None and n_clusters > len(peaks):
            peaks = xp.concatenate(
                [peaks, _spare_peaks(index, analysis)[: n_clusters - len(peaks)]]
            )
    if bool((analysis.parents[peaks] != peaks).any()):
        analysis = _promote(index, analysis, peaks)
    places = peak_places(backend, analysis.cores, analysis.parents)
    first, second = _links(backend, weights, analysis, places[peaks], similarity)
    labels = merge(backend, analysis.leaders, first, second, places[peaks])
    labels = adopt(index, _neighbors(analysis), labels[places])
    delta = xp.zeros(index.size)
    delta[analysis.cores] = analysis.deltas
    return Clustering(labels, peaks, analysis.density, delta)


def _neighbors(analysis: Analysis) -> Neighbors:
    return Neighbors(analysis.neighbor_distances, analysis.neighbor_positions)


def _best_cores(index: Index, analysis: Analysis, n_clusters: int | None) -> Array:
    """Return the places of the cores with the highest scores: `n_clusters`, or all if fewer."""
    backend, scores = index.backend, analysis.density[analysis.cores] * analysis.deltas
    order = falling_order(backend, scores, backend.xp.arange(len(scores)))
    return order[: n_clusters or find_count(backend, analysis, scores, order)]


def _spare_peaks(index: Index, analysis: Analysis) -> Array:
    """List the points that are no cores, by density times the distance to their representative."""
    backend, xp = index.backend, index.backend.xp
    order = falling_order(backend, analysis.density, index.ids)
    others = order[analysis.parents[order] != order]
    slots = xp.argmax(analysis.neighbor_positions == analysis.parents[:, None], axis=1)
    scores = analysis.density[others] * analysis.neighbor_distances[others, slots[others]]
    return others[falling_order(backend, scores, xp.arange(len(others)))]


def _promote(index: Index, analysis: Analysis, peaks: Array) -> Analysis:
    """Make every peak a core, which takes with it the points that lead to it. Links lapse."""
    backend = index.backend
    graph = mutual_graph(backend, _neighbors(analysis))
    parents = analysis.parents.copy()
    parents[peaks] = peaks
    order = falling_order(backend, analysis.density, index.ids)
    found = find_cores(backend, backend.paths, graph, index.ids, order, parents)
    return Analysis(*_neighbors(analysis), analysis.density, parents, *found, peaks[:0], peaks[:0])


def _contested(backend: Backend, analysis: Analysis, peaks: Array) -> Array:
    """Mark the cores of each component that has two peaks or more, and a core that is none."""
    leaders = analysis.leaders
    n_peaks, n_cores = (tally(backend, some, len(leaders)) for some in (leaders[peaks], leaders))
    return ((n_peaks > 1) & (n_cores > n_peaks))[leaders]


def _links(
    backend: Backend, weights: Array, analysis: Analysis, peaks: Array, similarity: str
) -> tuple[Array, Array]:
    """Return the links that are known, and those that these peaks are the first to need."""
    leaders, known = analysis.leaders, (analysis.link_firsts, analysis.link_seconds)
    missing = _contested(backend, analysis, peaks)
    missing &= tally(backend, leaders[known[0]], len(leaders))[leaders] == 0
    if not bool(missing.any()):
        return known
    graph = mutual_graph(backend, _neighbors(analysis))
    micro = MicroClusters(backend, backend.paths, graph, weights, analysis.cores, analysis.parents)
    first, second = best_links(micro, similarity, missing)
    return backend.xp.concatenate([known[0], first]), backend.xp.concatenate([known[1], second])
