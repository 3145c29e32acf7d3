"""The steps of NGMM in order: first those that serve every count, then the cut."""

from typing import NamedTuple

from gpudpc import progress
from gpudpc.backend import Array
from gpudpc.index import Index, Neighbors
from gpudpc.methods.clustering import Clustering, falling_order
from gpudpc.methods.count import count_from_scores
from gpudpc.methods.mutual_graph import mutual_graph
from gpudpc.methods.ngmm.labels import adopt, merge
from gpudpc.methods.ngmm.merging import best_links
from gpudpc.methods.ngmm.peaks import core_deltas, representatives
from gpudpc.methods.ngmm.similarity import MicroClusters, core_places


class Analysis(NamedTuple):
    """What does not depend on the count."""

    neighbor_distances: Array  # (n, K) float64
    neighbor_positions: Array  # (n, K) int32
    density: Array  # (n,)
    parents: Array  # (n,) int32: each point's representative
    cores: Array  # (m,) int32 positions, the densest first
    deltas: Array  # (m,)
    # The spanning forest of the micro-clusters, from the most similar link down: places in `cores`.
    link_firsts: Array
    link_seconds: Array


def bytes_per_point(n_neighbors: int) -> int:
    """Bound the peak memory: the lists, the graph and its borders, and one thread's scratch."""
    return 64 * n_neighbors + 400


def analyse(
    index: Index, weights: Array, n_neighbors: int, similarity: str, geodesics: str
) -> Analysis:
    """Find the graph, the densities, the micro-clusters and their spanning forest."""
    backend = index.backend
    paths = backend.paths.engine(geodesics)
    progress.stage("finding neighbours")
    neighbors = index.knn(min(n_neighbors, index.size - 1))
    graph = mutual_graph(backend, neighbors)
    progress.stage("measuring density")
    density = paths.density(graph)
    order = falling_order(backend, density, index.ids)
    parents = representatives(backend, graph, order)
    cores = order[parents[order] == order]
    progress.stage("finding denser cores")
    deltas = core_deltas(backend, paths, graph, index.ids, cores)
    progress.stage("comparing micro-clusters")
    links = best_links(MicroClusters(backend, paths, graph, weights, cores, parents), similarity)
    return Analysis(*neighbors, density, parents, cores, deltas, links.first, links.second)


def cut(
    index: Index,
    weights: Array,
    analysis: Analysis,
    n_clusters: int | None,
    peaks: Array | None,
    similarity: str,
) -> Clustering:
    """Label the points from the given peaks, or else from the best `n_clusters` cores."""
    backend, xp = index.backend, index.backend.xp
    progress.stage("merging micro-clusters")
    if peaks is None:
        peaks = _choose_peaks(index, analysis, n_clusters)
    if bool((analysis.parents[peaks] != peaks).any()):
        analysis = _promote(index, weights, analysis, peaks, similarity)
    cores = analysis.cores
    places = core_places(backend, cores, analysis.parents)
    labels = merge(backend, len(cores), analysis.link_firsts, analysis.link_seconds, places[peaks])
    delta = xp.zeros(index.size)
    delta[cores] = analysis.deltas
    labels = adopt(index, _neighbors(analysis), labels[places])
    return Clustering(labels, peaks, analysis.density, delta)


def _neighbors(analysis: Analysis) -> Neighbors:
    return Neighbors(analysis.neighbor_distances, analysis.neighbor_positions)


def _choose_peaks(index: Index, analysis: Analysis, n_clusters: int | None) -> Array:
    """Return the best cores; where they are too few, all of them and the best other points."""
    backend, xp, cores = index.backend, index.backend.xp, analysis.cores
    scores = analysis.density[cores] * analysis.deltas
    if n_clusters is None:
        n_clusters = count_from_scores(backend, scores)
    if n_clusters <= len(cores):
        return cores[falling_order(backend, scores, xp.arange(len(cores)))[:n_clusters]]
    order = falling_order(backend, analysis.density, index.ids)
    others = order[analysis.parents[order] != order]
    slots = xp.argmax(analysis.neighbor_positions == analysis.parents[:, None], axis=1)
    scores = analysis.density[others] * analysis.neighbor_distances[others, slots[others]]
    best = falling_order(backend, scores, xp.arange(len(others)))[: n_clusters - len(cores)]
    return xp.concatenate([cores, others[best]])


def _promote(
    index: Index, weights: Array, analysis: Analysis, peaks: Array, similarity: str
) -> Analysis:
    """Make every peak a core, which takes with it the points that lead to it.

    The engines agree, so this takes the one that a model finds wherever it is opened.
    """
    backend = index.backend
    paths, graph = backend.paths, mutual_graph(backend, _neighbors(analysis))
    parents = analysis.parents.copy()
    parents[peaks] = peaks
    order = falling_order(backend, analysis.density, index.ids)
    cores = order[parents[order] == order]
    first = second = cores[:0]
    if len(cores) > len(peaks):
        micro = MicroClusters(backend, paths, graph, weights, cores, parents)
        first, second, _ = best_links(micro, similarity)
    return analysis._replace(
        parents=parents,
        cores=cores,
        deltas=core_deltas(backend, paths, graph, index.ids, cores),
        link_firsts=first,
        link_seconds=second,
    )
