"""Work on neighbour lists and parent links."""

import numpy as np

from cpu_fallback.jit import helper, jit
from cpu_fallback.lanes import LANES, equal_to


@jit
def follow(parents: np.ndarray) -> None:
    """Replace each parent by its root."""
    for i in range(len(parents)):
        root = parents[i]
        while parents[root] != root:
            root = parents[root]
        while parents[i] != root:
            parents[i], i = root, parents[i]


@helper
def _find(parents: np.ndarray, i: int) -> int:
    while parents[i] != i:
        parents[i] = parents[parents[i]]
        i = parents[i]
    return i


@jit
def join(parents: np.ndarray, heads: np.ndarray, tails: np.ndarray) -> None:
    """Join the trees at the two ends of each edge, under the lower root."""
    for edge in range(len(heads)):
        a, b = _find(parents, heads[edge]), _find(parents, tails[edge])
        parents[max(a, b)] = min(a, b)


@jit
def mark_mutual(start: int, stop: int, neighbors: np.ndarray, mutual: np.ndarray) -> None:
    """Mark the entries of the rows `start:stop` that name another row which names them back."""
    k = neighbors.shape[1]
    last = (k - 1) // LANES * LANES  # where a row's last vector starts
    in_row = (1 << (k - last)) - 1
    for i in range(np.uint64(start), np.uint64(stop)):
        for slot in range(np.uint64(k)):
            j, found = np.int64(neighbors[i, slot]), 0
            if j * k + last + LANES <= neighbors.size:
                found = equal_to(neighbors, j * k + last, i) & in_row
                for first in range(0, last, LANES):
                    found |= equal_to(neighbors, j * k + first, i)
            else:  # a vector would reach past the end
                for other in range(k):
                    found |= neighbors[j, other] == np.int64(i)
            mutual[i, slot] = (found != 0) & (j != np.int64(i))
