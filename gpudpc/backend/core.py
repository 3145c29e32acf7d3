"""What a backend provides: an array namespace, and what array code cannot do fast.

Arrays are the backend's own (NumPy or CuPy) and C-contiguous. Positions, ids, keys and groups are
int32, and offsets int64. A *squared distance* is the float64 sum of squared float64 differences,
from the first column to the last, with no fused multiply-add: the same bits on every backend.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Protocol, TypeAlias, TypeVar

if TYPE_CHECKING:
    from gpudpc.backend.links import Links
    from gpudpc.backend.paths import Paths

Array: TypeAlias = Any
Item = TypeVar("Item")
Result = TypeVar("Result")

# How a point at distance d counts in a sum of radius r: 1, exp(-d² / r²) or 1 - d / r.
Profile: TypeAlias = Literal["cutoff", "gaussian", "fuzzy"]

_DLPACK_CUDA = (2, 13)  # device memory and managed memory


def on_device(array: Any) -> bool:
    """Say whether an array of any library lives on a CUDA device."""
    return hasattr(array, "__cuda_array_interface__") or (
        hasattr(array, "__dlpack_device__") and array.__dlpack_device__()[0] in _DLPACK_CUDA
    )


class Search(NamedTuple):
    """A search for the k nearest points to each of m queries, and its result so far.

    Query i may take point j unless j is `own[i]`. Where `keys` is not empty, it may take only
    points with `keys[j] >= 0` and `keys[j]` outside the closed range `low[i]..high[i]`.

    A point enters row i if its squared distance is below the row's last, or equals it while the
    last slot holds a point with a higher value of `ties`. So a row that starts as (bound, -1)
    collects only points strictly below that bound.
    """

    queries: Array  # (m, d), of the points' dtype
    own: Array  # (m,) the query's position among the points, or -1
    ties: Array  # (n,) distinct; of equally near points the lowest comes first
    keys: Array  # (n,) or empty
    low: Array  # (m,) or empty
    high: Array  # (m,) or empty
    squared: Array  # (m, k) float64, in and out, ascending
    positions: Array  # (m, k) in and out, -1 in an empty slot


class Tree(Protocol):
    """Boxes over float64 points. Any order of points is right, and `tree_order`'s is fast."""

    def key_ranges(self, keys: Array) -> Array:
        """Sum up the keys under each node, once for all the searches that have these keys."""

    def search(self, search: Search, key_ranges: Array) -> None:
        """Complete a search that has no point yet."""

    def radius_sum(
        self, own: Array, weights: Array, bound: float, profile: Profile, radius: float
    ) -> Array:
        """For each position in `own`, sum weight times profile over the other points in bound.

        A point is in bound if its squared distance is strictly below `bound`.
        """

    def within(self, own: Array, bound: float, offsets: Array) -> tuple[Array, Array]:
        """List (squared distances, positions) of the other points in bound, in any fixed order.

        Those of `own[i]` fill `offsets[i]:offsets[i + 1]`, which is exactly their number.
        """


class Backend(Protocol):
    """The primitives of one job. Opening a backend is cheap, and it holds no data."""

    name: str  # "cpu" or "gpu"
    xp: Any  # numpy or cupy
    memory: int  # bytes that scratch space may take, over all threads together
    fewest_tasks: int  # into how many items to split a job for `map`, to keep the hardware busy
    column_bytes: int  # scratch for each column of the points, however small the tiles are

    @property
    def paths(self) -> Paths:
        """Shortest paths on a graph."""

    @property
    def links(self) -> Links:
        """The work per edge of GraphDPC."""

    def asarray(self, array: Any, dtype: Any = None) -> Array:
        """Return a contiguous array of this backend, from the host or a device; copy if need be."""

    def to_host(self, array: Array) -> Any:
        """Return a NumPy array, from an array of this backend or of the host."""

    def batch_size(self, item_bytes: int) -> int:
        """Return how many items of this much scratch suit one call inside `map`; at least 1."""

    def map(self, function: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """Call a function on independent items, on threads where that helps, and show progress."""

    def take_rows(self, rows: Array, picks: Array) -> Array:
        """Return `rows[picks]` for a 2-D array."""

    def keep_rows(self, rows: Array, picks: Array) -> Array:
        """Return `rows[picks]` for distinct picks, in the memory of `rows` and an eighth more."""

    def distinct_rows(self, rows: Array) -> tuple[Array, Array]:
        """Group equal rows of a finite float32 or float64 matrix; -0.0 equals 0.0.

        Returns the first row of each group, in the groups' lexicographic order, and each row's
        group.
        """

    def segment_sum(self, values: Array, groups: Array, n_groups: int) -> Array:
        """Sum float64 values by group (in any order of groups), with the same bits on each run."""

    def segment_min(self, values: Array, groups: Array, n_groups: int) -> Array:
        """Return each group's least value (int32, int64 or float64).

        An empty group gets the dtype's largest value, which is infinity for float64.
        """

    def roots(self, parents: Array) -> Array:
        """Follow parents from each point to a point that is its own parent."""

    def components(self, n_points: int, heads: Array, tails: Array) -> Array:
        """Return the lowest position in each point's component, over undirected edges."""

    def mutual_mask(self, neighbors: Array) -> Array:
        """Mark the entries (i, slot) that name another point whose own row holds i."""

    def distance_tile(self, queries: Array, points: Array) -> Array:
        """Return the (m, n) squared distances between two float32 or float64 matrices."""

    def pair_distances(self, points: Array, first: Array, second: Array) -> Array:
        """Return the squared distance between `points[first[i]]` and `points[second[i]]`."""

    def tree_order(self, points: Array) -> Array:
        """Return the permutation that makes float64 points a k-d tree.

        Every aligned run of 16 · 2^j places is a node, whose two halves are its children.
        """

    def tree(self, points: Array) -> Tree:
        """Put boxes around float64 points, in the order given."""

    def scan(self, search: Search, rows: Array, block: Array, start: int) -> None:
        """Offer the points `start:start + len(block)` to the queries `rows` (distinct) of a search.

        The result is exact: a matrix product only rules out points that its rounding bound shows
        to be too far. Scratch is at most about 4 bytes for each pair, and each value of a side.
        """

    def rerank(
        self, queries: Array, points: Array, shortlist: Array, ties: Array, k: int
    ) -> tuple[Array, Array]:
        """Return `squared` and `positions`, as a `Search` has them, among a few points each.

        Row i of `shortlist` holds distinct positions for query i, and -1 for none.
        """
