"""A tree of boxes with 16 points to a leaf and 16 children to a node, to suit vector steps.

Nodes are numbered as a heap: the children of v are 16v + 1 to 16v + 16, and leaf j is node
`first_leaf + j`. Missing points and children are NaN, which no comparison lets through.
"""

from typing import Any

import numpy as np

from cpu_fallback import tree_radius, tree_search
from cpu_fallback.distances import pack_leaves
from cpu_fallback.jit import helper, jit
from cpu_fallback.lanes import LANES
from cpu_fallback.pool import Pool
from cpu_fallback.tree_batches import search_batches

_GRAIN = 1 << 14  # columns of leaves
_MOST_COLUMNS, _MOST_SLOTS = 3, 64  # of a search in batches
_FEWEST_LEAVES = 128  # a smaller job would not repay compiling that search


class CpuTree:
    """Leaves (n_leaves, d, 16), and for each inner node its children's boxes (d, 2, 16)."""

    def __init__(self, pool: Pool, points: np.ndarray) -> None:
        self.pool = pool
        self.leaves = pack_leaves(pool, points)
        self.first_leaf = 1
        while (LANES - 1) * self.first_leaf + 1 < len(self.leaves):
            self.first_leaf = LANES * self.first_leaf + 1
        self.boxes = self._ranges(points, -np.inf)

    def _ranges(self, values: np.ndarray, lowest: float) -> np.ndarray:
        """Find each column's least and largest value from `lowest` up under each node, or NaN."""
        n_leaves, d = len(self.leaves), values.shape[1]
        ranges = np.full(((self.first_leaf + n_leaves - 2) // LANES + 1, d, 2, LANES), np.nan)
        self.pool.run(_leaf_ranges, n_leaves, _GRAIN // d, values, lowest, self.first_leaf, ranges)
        _inner_ranges(ranges)
        return ranges

    def key_ranges(self, keys: np.ndarray) -> np.ndarray:
        """Return the range of the keys that are not negative under each node, as `boxes`."""
        return self._ranges(keys[:, None], 0.0) if len(keys) else self.boxes[:0]

    def search(self, search: Any, key_ranges: np.ndarray) -> None:
        """Complete a search that has no point yet."""
        (m, k), d = search.squared.shape, self.leaves.shape[1]
        grain = max(1, 16384 // (d * d * (k + 2)))
        tree = (self.leaves, self.boxes, key_ranges, self.first_leaf)
        suits_batches = d <= _MOST_COLUMNS and k <= _MOST_SLOTS and not len(search.keys)
        if suits_batches and len(self.leaves) >= _FEWEST_LEAVES:
            flat = (tuple(range(d)), self.leaves.ravel(), self.boxes, self.first_leaf)
            job = (*flat, search.queries, search.own, search.ties, search.squared, search.positions)
            n_left = sum(self.pool.run(search_batches, -(-m // LANES), grain // 4 + 1, *job))
            if not n_left:
                return
            grain = grain * m // n_left
        self.pool.run(tree_search.search_range, m, grain, *tree, *search)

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
def _leaf_ranges(
    start: int, stop: int, values: np.ndarray, lowest: float, first_leaf: int, ranges: np.ndarray
) -> None:
    for leaf in range(start, stop):
        for column in range(np.uint64(values.shape[1])):
            least, most = np.inf, -np.inf
            for i in range(
                np.uint64(leaf * LANES), np.uint64(min(leaf * LANES + LANES, len(values)))
            ):
                value = np.float64(values[i, column])
                least, most = min(least, value if value >= lowest else np.inf), max(most, value)
            _store(ranges, first_leaf + leaf, column, least, most)


@jit
def _inner_ranges(ranges: np.ndarray) -> None:
    for node in range(len(ranges) - 1, 0, -1):
        for column in range(np.uint64(ranges.shape[1])):
            least, most = np.inf, -np.inf
            for lane in range(LANES):
                low, high = ranges[node, column, 0, lane], ranges[node, column, 1, lane]
                least, most = low if low < least else least, high if high > most else most
            _store(ranges, node, column, least, most)


@helper
def _store(ranges: np.ndarray, node: int, column: int, least: float, most: float) -> None:
    if least <= most:
        ranges[(node - 1) // LANES, column, 0, (node - 1) % LANES] = least
        ranges[(node - 1) // LANES, column, 1, (node - 1) % LANES] = most
