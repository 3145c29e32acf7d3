"""Representatives, cores, and how far each core stands from a denser one."""

import numpy as np

from gpudpc.backend import Array, Backend
from gpudpc.backend.paths import Graph, Paths
from gpudpc.backend.runs import inverse, least_by_group, owners_of
from gpudpc.methods.clustering import rounded

_NO_KEY = np.iinfo(np.int32).max


def representatives(backend: Backend, graph: Graph, order: Array) -> Array:
    """Return the densest of each point and its neighbours. `order` lists the densest first."""
    ranks, heads = inverse(backend, order), owners_of(backend, graph.offsets)
    best = backend.segment_min(ranks.take(graph.targets), heads, len(order))
    return order[backend.xp.minimum(best, ranks)]


def find_cores(
    backend: Backend, paths: Paths, graph: Graph, ids: Array, order: Array, parents: Array
) -> tuple[Array, Array, Array]:
    """Return the cores from the densest down, their deltas, and the first of each one's component.

    Delta is the geodesic to the nearest denser core. Those with none share the value of `_span`.
    """
    xp, n = backend.xp, len(ids)
    cores = order[parents[order] == order]
    components = backend.components(n, owners_of(backend, graph.offsets), graph.targets)
    places = xp.arange(len(cores), dtype=np.int32)
    leaders = backend.segment_min(places, components[cores], n)[components[cores]]
    keys = xp.full(n, _NO_KEY, np.int32)
    keys[cores] = places
    span = _span(backend, paths, graph, ids, components, cores[leaders == places])
    deltas = xp.full(len(cores), span)
    others = xp.sort(cores[leaders != places])  # searches from nearby positions share the cache
    deltas[keys[others]] = paths.nearest_lower(graph, others, keys)
    return cores, deltas, leaders


def _span(
    backend: Backend, paths: Paths, graph: Graph, ids: Array, components: Array, starts: Array
) -> float:
    """Go from each start to the farthest point, then again; return the longest second leg."""
    nearness = -rounded(backend, paths.nearest(graph, starts))
    ends = least_by_group(backend, components, len(ids), nearness, ids).astype(np.int32)
    return float(paths.nearest(graph, ends).max())
