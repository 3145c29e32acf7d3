"""Representatives, cores, and how far each core stands from a denser one."""

import numpy as np

from gpudpc.backend import Array, Backend
from gpudpc.backend.paths import Graph, Paths
from gpudpc.methods.clustering import inverse, rounded
from gpudpc.methods.ngmm.segments import owners_of

_NO_KEY = np.iinfo(np.int32).max


def representatives(backend: Backend, graph: Graph, order: Array) -> Array:
    """Return the densest of each point and its neighbours. `order` lists the densest first."""
    ranks, heads = inverse(backend, order), owners_of(backend, graph.offsets)
    best = backend.segment_min(ranks.take(graph.targets), heads, len(order))
    return order[backend.xp.minimum(best, ranks)]


def core_deltas(backend: Backend, paths: Paths, graph: Graph, ids: Array, cores: Array) -> Array:
    """Return the geodesic from each core to the nearest earlier one; see `_span` for the first."""
    xp, n = backend.xp, len(ids)
    components = backend.components(n, owners_of(backend, graph.offsets), graph.targets)
    places = xp.arange(len(cores), dtype=np.int32)
    leads = backend.segment_min(places, components[cores], n)[components[cores]] == places
    keys = xp.full(n, _NO_KEY, np.int32)
    keys[cores] = places
    deltas = xp.full(len(cores), _span(backend, paths, graph, ids, components, cores[leads]))
    deltas[~leads] = paths.nearest_lower(graph, cores[~leads], keys)
    return deltas


def _span(
    backend: Backend, paths: Paths, graph: Graph, ids: Array, components: Array, starts: Array
) -> float:
    """Go from each start to the farthest point, then again; return the longest second leg."""
    n, nearness = len(ids), -rounded(backend, paths.nearest(graph, starts))
    farthest = nearness == backend.segment_min(nearness, components, n)[components]
    lowest = backend.segment_min(ids[farthest], components[farthest], n)
    ends = backend.xp.flatnonzero(ids == lowest[components]).astype(np.int32)
    return float(paths.nearest(graph, ends).max())
