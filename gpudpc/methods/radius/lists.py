"""What lists of nearest neighbours can tell, where a search within a radius costs too much."""

import numpy as np

from gpudpc.backend import Array, Backend, Profile
from gpudpc.backend.runs import by_batch
from gpudpc.index import Index, Neighbors
from gpudpc.index.base import GAUSSIAN_REACH


def listed_sum(
    index: Index, lists: Neighbors | None, k: int, weights: Array, profile: Profile, radius: float
) -> Array:
    """Sum weight times profile over each point's k nearest: in `lists`, or found batch by batch.

    A list that lies wholly within the radius cannot be told from a denser one by its count, so a
    "cutoff" sum is then multiplied by the radius over the list's last distance.
    """
    xp = index.backend.xp
    sums, everyone = xp.empty(index.size), index.positions()

    def add(rows: slice) -> None:
        if lists is None:
            distances, positions = index.knn(k, everyone[rows])
        else:
            distances, positions = lists.distances[rows], lists.positions[rows]
        spans = xp.minimum(distances / radius, GAUSSIAN_REACH)
        if profile == "gaussian":
            terms = xp.exp(-spans * spans) * (spans < GAUSSIAN_REACH)
        elif profile == "fuzzy":
            terms = xp.maximum(1.0 - spans, 0.0)
        else:
            terms = (spans < 1.0) / xp.clip(spans[:, -1:], 1e-100, 1.0)
        sums[rows] = (terms * weights[positions]).sum(axis=1)

    by_batch(index.backend, (index.size, k), add)
    return sums


def listed_denser(backend: Backend, lists: Neighbors, rank: Array) -> Neighbors:
    """Find each point's nearest denser point in its list; position -1 where the list cannot tell.

    A denser point at the list's last distance settles nothing: an equally near, yet denser, one
    may lie beyond the list.
    """
    xp = backend.xp
    found = Neighbors(xp.empty(len(rank)), xp.empty(len(rank), np.int32))

    def find(rows: slice) -> None:
        distances, positions = lists.distances[rows], lists.positions[rows]
        ranks, each = rank[positions], xp.arange(len(positions))
        denser = ranks < rank[rows, None]
        least = distances[each, denser.argmax(axis=1)]
        slot = xp.where(distances == least[:, None], ranks, len(rank)).argmin(axis=1)
        settled = denser[each, slot] & (least < distances[:, -1])
        found.distances[rows] = least
        found.positions[rows] = xp.where(settled, positions[each, slot], -1)

    by_batch(backend, lists.positions.shape, find)
    return found


def listed_sparser(backend: Backend, lists: Neighbors, rank: Array) -> Array:
    """Return the distance to each point's nearest less dense point, or to the end of its list."""
    xp = backend.xp
    found = xp.empty(len(rank))

    def find(rows: slice) -> None:
        sparser = rank[lists.positions[rows]] > rank[rows, None]
        sparser[:, -1] = True
        found[rows] = lists.distances[rows][xp.arange(len(sparser)), sparser.argmax(axis=1)]

    by_batch(backend, lists.positions.shape, find)
    return found
