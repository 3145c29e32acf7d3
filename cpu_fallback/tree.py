"""A tree of boxes with 16 points to a leaf and 16 children to a node, to suit vector steps.

Nodes are numbered as a heap: the children of v are 16v + 1 to 16v + 16, and leaf j is node
`first_leaf + j`. Missing points and children are NaN, which no comparison lets through.
"""

from typing import Any

import numpy as np

from cpu_fallback import tree_radius, tree_search
from cpu_fallback.distances import pack_leaves
from cpu_fallback.jit import jit
from cpu_fallback.lanes import LANES
from cpu_fallback.pool import Pool
from cpu_fallback.tree_batches import search_batches

_MOST_COLUMNS, _MOST_SLOTS, _SPARSEST = 3, 64, 2  # of a search in batches


class CpuTree:
    """Leaves (n_leaves, d, 16), and for each inner node its children's boxes (d, 2, 16)."""

    def __init__(self, pool: Pool, points: np.ndarray) -> None:
        self.pool = pool
        self.leaves = pack_leaves(points)
        self.first_leaf = 1
        while (LANES - 1) * self.first_leaf + 1 < len(self.leaves):
            self.first_leaf = LANES * self.first_leaf + 1
        self.boxes = self._ranges(self.leaves)

    def _ranges(self, leaves: np.ndarray) -> np.ndarray:
        """Find the least and the largest value of each column under each node; NaN is no value."""
        n_inner = (self.first_leaf + len(leaves) - 2) // LANES + 1
        ranges = np.full((n_inner, leaves.shape[1], 2, LANES), np.nan)
        _fill_ranges(leaves, self.first_leaf, ranges)
        return ranges

    def search(self, search: Any) -> None:
        """Complete a search that has no point yet."""
        keys = search.keys
        key_ranges = self.boxes[:0]
        if len(keys):
            key_ranges = self._ranges(pack_leaves(np.where(keys < 0, np.nan, keys)[:, None]))
        (m, k), d = search.squared.shape, self.leaves.shape[1]
        grain = max(1, 16384 // (d * d * (k + 2)))
        tree = (self.leaves, self.boxes, key_ranges, self.first_leaf)
        if self._suits_batches(search):
            flat = (tuple(range(d)), self.leaves.ravel(), self.boxes, self.first_leaf)
            job = (*flat, search.queries, search.own, search.ties, search.squared, search.positions)
            if not sum(self.pool.run(search_batches, -(-m // LANES), grain // 4 + 1, *job)):
                return
            grain *= 16
        self.pool.run(tree_search.search_range, m, grain, *tree, *search)

    def _suits_batches(self, search: Any) -> bool:
        """Say whether each 16 queries are likely to need much the same few leaves."""
        own, (m, k) = search.own, search.squared.shape
        if len(search.keys) or not m or self.leaves.shape[1] > _MOST_COLUMNS or k > _MOST_SLOTS:
            return False
        n_spanned = LANES * len(self.leaves) if own[0] < 0 else abs(int(own[-1]) - int(own[0]))
        return n_spanned <= _SPARSEST * m

    def radius_sum(
        self, own: np.ndarray, weights: np.ndarray, bound: float, profile: str, radius: float
    ) -> np.ndarray:
        """For each position in `own`, sum weight times profile over the other points in bound."""
        return tree_radius.radius_sum(self, own, weights, bound, profile, radius)

    def within(
        self, own: np.ndarray, bound: float, offsets: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """List the squared distances and positions of the other points in bound."""
        return tree_radius.within(self, own, bound, offsets)


@jit
def _fill_ranges(leaves: np.ndarray, first_leaf: int, ranges: np.ndarray) -> None:
    for node in range(first_leaf + len(leaves) - 1, 0, -1):
        if len(ranges) <= node < first_leaf:
            continue
        for column in range(leaves.shape[1]):
            least, most = np.inf, -np.inf
            for lane in range(LANES):
                if node >= first_leaf:
                    low = high = leaves[node - first_leaf, column, lane]
                else:
                    low, high = ranges[node, column, 0, lane], ranges[node, column, 1, lane]
                least = low if low < least else least
                most = high if high > most else most
            if least <= most:
                ranges[(node - 1) // LANES, column, 0, (node - 1) % LANES] = least
                ranges[(node - 1) // LANES, column, 1, (node - 1) % LANES] = most
