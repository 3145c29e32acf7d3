"""A binary tree of boxes with 16 points to a leaf, searched by one thread for each query."""

import cupy
import numpy as np

from gpudpc.backend.core import Array, Profile, Search
from gpudpc.cuda.launcher import launch

LEAF = 16
_LEVELS_PER_LAUNCH = 4
_REGISTER_SLOTS = (1, 6, 12, 20, 32)  # each is a variant to compile; a larger k works in memory
_PROFILES = ("cutoff", "gaussian", "fuzzy")  # as numbered in kernels/tree_radius.cu


def leaf_count(n_points: int) -> int:
    """Return the least power of two of leaves that holds the points."""
    return 1 << (max(n_points - 1, 0) // LEAF).bit_length()


class CudaTree:
    """Boxes over float64 points (n, d), in the order given."""

    def __init__(self, points: Array) -> None:
        self._d = points.shape[1]
        boxes = _node_ranges(points, np.inf, -np.inf)
        self._tree = (points, len(points), boxes, leaf_count(len(points)))

    def key_ranges(self, keys: Array) -> Array:
        """Return the least and the largest key under each node."""
        return _node_ranges(keys[:, None], np.iinfo(np.int32).max, -1) if len(keys) else keys

    def search(self, search: Search, key_ranges: Array) -> None:
        """Complete a search that has no point yet."""
        m, k = search.squared.shape
        if not (m and k):
            return
        slots = next((slots for slots in _REGISTER_SLOTS if slots >= k), 0)
        job = (len(search.keys) > 0, key_ranges, m, k, *search)
        launch("tree_search.search", m, *self._tree, *job, D=self._d, K=slots)

    def radius_sum(
        self, own: Array, weights: Array, bound: float, profile: Profile, radius: float
    ) -> Array:
        """For each position in `own`, sum weight times profile over the other points in bound."""
        sums = cupy.empty(len(own))
        job = (own, len(own), bound, weights, _PROFILES.index(profile), radius, sums)
        launch("tree_radius.radius_sum", len(own), *self._tree, *job, D=self._d)
        return sums

    def within(self, own: Array, bound: float, offsets: Array) -> tuple[Array, Array]:
        """List the squared distances and positions of the other points in bound."""
        total = int(offsets[-1])
        squared, positions = cupy.empty(total), cupy.empty(total, np.int32)
        job = (own, len(own), bound, offsets, squared, positions)
        launch("tree_radius.within", len(own), *self._tree, *job, D=self._d)
        return squared, positions


def _node_ranges(values: Array, top: float, bottom: float) -> Array:
    """Return (nodes, 2, d): the least and the largest of each column under each node."""
    n, d = values.shape
    filled = leaf_count(n)
    ranges = cupy.empty((2 * filled, 2, d), values.dtype)
    launch("tree_build.leaf_ranges", filled * d, values, n, d, filled, top, bottom, ranges)
    while filled > 1:
        first = max(1, filled >> _LEVELS_PER_LAUNCH)
        launch("tree_build.inner_ranges", (filled - first) * d, d, first, filled, ranges)
        filled = first
    return ranges
