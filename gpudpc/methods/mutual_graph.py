"""The graph that joins two points if each is among the other's nearest."""

import numpy as np

from gpudpc.backend import Backend
from gpudpc.backend.paths import Graph
from gpudpc.index.base import Neighbors


def mutual_graph(backend: Backend, neighbors: Neighbors) -> Graph:
    """Keep the mutual entries of (n, k) neighbour lists, in the order of the lists.

    An edge of length 0 is kept. Where a precomputed matrix gives an edge two lengths, each
    direction keeps its own.
    """
    xp = backend.xp
    mutual = backend.mutual_mask(neighbors.positions)
    offsets = xp.zeros(len(mutual) + 1, np.int64)
    offsets[1:] = xp.cumsum(mutual.sum(axis=1))
    return Graph(offsets, neighbors.positions[mutual], neighbors.distances[mutual])
