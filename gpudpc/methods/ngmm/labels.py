"""From peaks to labels."""

import numpy as np

from gpudpc.backend import Array, Backend
from gpudpc.backend.runs import least_by_group
from gpudpc.index import Index, Neighbors
from gpudpc.methods.ngmm.forest import Forest, Links


def merge(backend: Backend, leaders: Array, first: Array, second: Array, peaks: Array) -> Array:
    """Label the cores along the links of their forest, which are listed from the best down.

    Peak i (a place in the list of cores) gives label i. Only a component with several peaks needs
    links. Each component with none gets a negative number of its own.
    """
    xp, n_cores = backend.xp, len(leaders)
    # With all the peaks as one node, the best forest keeps no path between two of them.
    nodes = xp.arange(n_cores, dtype=np.int32)
    nodes[peaks] = peaks[0]
    kept = Forest(backend, n_cores, Links(nodes[first], nodes[second], xp.zeros(len(first)))).chosen
    trees = backend.components(n_cores, first[kept], second[kept])
    numbers = xp.arange(len(peaks), dtype=np.int32)
    by_tree = backend.segment_min(numbers, trees[peaks], n_cores)[trees]
    by_component = backend.segment_min(numbers, leaders[peaks], n_cores)[leaders]
    labels = xp.where(by_tree < len(peaks), by_tree, by_component)
    return xp.where(labels < len(peaks), labels, -1 - leaders)


def adopt(index: Index, neighbors: Neighbors, labels: Array) -> Array:
    """Give each negative label's points, together, the label of the nearest labelled point.

    They become -1 where there is none, as in a piece of a sparse graph.
    """
    backend, xp = index.backend, index.backend.xp
    strays = xp.flatnonzero(labels < 0).astype(np.int32)
    if not len(strays):
        return labels
    parts = -1 - labels[strays]
    n_parts = int(parts.max()) + 1
    distances, nearest = xp.full(len(strays), np.inf), xp.zeros(len(strays), np.int32)
    unsettled = xp.arange(len(strays))
    # Precomputed lists may omit a nearer point: a sparse graph measures along all of its edges.
    if index.dimension is not None:
        for slot in range(neighbors.positions.shape[1]):
            others = neighbors.positions[strays[unsettled], slot]
            hit = labels[others] >= 0
            nearest[unsettled[hit]] = others[hit]
            distances[unsettled[hit]] = neighbors.distances[strays[unsettled[hit]], slot]
            unsettled = unsettled[~hit]
        best = backend.segment_min(distances, parts, n_parts)[parts[unsettled]]
        unsettled = unsettled[neighbors.distances[strays[unsettled], -1] <= best]
    if len(unsettled):
        found = index.nearest(strays[unsettled], labels)
        distances[unsettled], nearest[unsettled] = found.distances, xp.maximum(found.positions, 0)

    wins = least_by_group(backend, parts, n_parts, distances, index.ids[nearest])
    wins = wins[xp.isfinite(distances[wins])]
    adopted = xp.full(n_parts, -1, np.int32)
    adopted[parts[wins]] = labels[nearest[wins]]
    labels = labels.copy()
    labels[strays] = adopted[parts]
    return labels
