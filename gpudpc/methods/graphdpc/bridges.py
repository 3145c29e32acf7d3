"""Links between the components of the neighbour graph, so that one tree spans all the points."""

import math

import numpy as np

from gpudpc.backend import Array, Backend
from gpudpc.backend.links import Edges
from gpudpc.backend.runs import least_by_group
from gpudpc.index import Index

# Beside one peak of each component, this many look for the nearest other component. Without a
# tree each costs a pass over the points.
_SCOUTS_IN_FEW, _SCOUTS_IN_MANY = 1024, 32
NO_PATH = 1e-100  # the cut of a link between pieces of a sparse graph that no edge joins


def bridge(
    index: Index, edges: Edges, groups: Array, peaks: Array, ends: Array, n_scouts: int
) -> tuple[Array, Array]:
    """Return (ends, sums) of links that join the components that the links `ends` leave.

    As in Borůvka's method, each component but the largest reaches for the nearest other one, until
    one is left. A bridge has the affinity and level that a one-way edge of its length would have.
    """
    backend, xp, m = index.backend, index.backend.xp, len(peaks)
    pairs, sums = [xp.empty((0, 2), np.int32)], [xp.empty((0, 2))]
    parts = backend.components(m, ends[:, 0].copy(), ends[:, 1].copy())
    leaves = xp.arange(m, dtype=np.int32)
    while int(parts.max()) > 0:
        sizes = backend.segment_sum(xp.ones(m), parts, m)
        is_scout = (parts == leaves) | (leaves % -(-m // n_scouts) == 0)
        scouts = peaks[is_scout & (parts != int(sizes.argmax()))]
        heads, tails, lengths = _reach(index, parts[groups], scouts, m)
        if not len(heads):
            # Any tree over the pieces will do, and a balanced one merges in few rounds.
            roots = leaves[parts == leaves]
            pairs.append(xp.stack([roots[xp.arange(len(roots) - 1) // 2], roots[1:]], axis=1))
            level = float(edges.levels.max()) + 1
            sums.append(xp.ones((len(roots) - 1, 1)) * backend.asarray([NO_PATH, NO_PATH * level]))
            break
        pairs.append(xp.stack([groups[heads], groups[tails]], axis=1))
        sums.append(_sums(backend, edges, heads, tails, lengths))
        joined = backend.components(m, parts[groups[heads]], parts[groups[tails]])
        parts = joined[parts]
    return xp.concatenate(pairs), xp.concatenate(sums)


def scout_count(blend: float) -> int:
    return _SCOUTS_IN_MANY if blend else _SCOUTS_IN_FEW


def _reach(index: Index, parts: Array, scouts: Array, m: int) -> tuple[Array, Array, Array]:
    """Find a close pair from each scouted component to another: (heads, tails, lengths)."""
    backend, xp = index.backend, index.backend.xp
    lengths, found = index.nearest(scouts, parts, parts[scouts], parts[scouts])
    best = least_by_group(backend, parts[scouts], m, lengths, index.ids[scouts])
    best = best[found[best] >= 0]
    targets = xp.full(m, -1, np.int32)
    targets[parts[scouts[best]]] = found[best]
    # The scout may be far from the gap, so look back from the point that it found.
    heads = backend.asarray(xp.flatnonzero(targets[parts] >= 0), np.int32)
    tails = targets[parts[heads]]
    lengths = index.pair_distances(tails, heads)
    best = least_by_group(backend, parts[heads], m, lengths, index.ids[heads])
    best = best[xp.argsort(index.ids[heads[best]])]
    return heads[best], tails[best], lengths[best]


def _sums(backend: Backend, edges: Edges, heads: Array, tails: Array, lengths: Array) -> Array:
    xp = backend.xp
    stretch = lengths / edges.spacing[heads] * (lengths / edges.spacing[tails])
    cuts = xp.exp(-edges.sharpness * stretch) * edges.one_way + edges.floor
    cuts *= xp.sqrt(edges.weights[heads] * edges.weights[tails])
    ends_level = (edges.levels[heads] + edges.levels[tails]) / 2
    levels = xp.maximum(ends_level, xp.log(lengths) - math.log(2))
    return xp.stack([cuts, cuts * levels], axis=1)
