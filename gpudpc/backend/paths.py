"""Shortest paths on a graph. A path's length is the float64 sum of its edges, from its source."""

from collections.abc import Iterator
from typing import NamedTuple, Protocol

from gpudpc.backend.core import Array

ENGINES = ("auto", "native", "cugraph")


class Graph(NamedTuple):
    """Directed edges in CSR form: those of point i are `offsets[i]:offsets[i + 1]`."""

    offsets: Array  # (n + 1,) int64
    targets: Array  # int32
    lengths: Array  # float64, finite and not negative


class Groups(NamedTuple):
    """A partition of the points into m connected groups."""

    labels: Array  # (n,) int32
    offsets: Array  # (m + 1,) int64: group a is `members[offsets[a]:offsets[a + 1]]`
    members: Array  # (n,) int32
    shares: Array  # (n,) float64: each member's share of its group's weight, in that order


class Sweeps(NamedTuple):
    """Searches, each from some members of one group to a list of other groups.

    Searches that share a list are consecutive, and have one radius and one group of sources.
    """

    begin: Array  # (s,) int64: search i starts from all of `Groups.members[begin[i]:end[i]]`
    end: Array  # (s,) int64
    radius: Array  # (s,) float64, finite: a longer path counts as this long
    first: Array  # (s,) int64: where the search's list starts in `goals`
    offsets: Array  # (s + 1,) int64: where its results go, one for each group of its list
    goals: Array  # int32 groups, rising within a list
    rough: bool = False  # paths may keep to the sources' group and the list's, and come out long


class Paths(Protocol):
    """Searches along the edges of a graph.

    `distances` takes any graph. The others take a symmetric one with no loops or parallel edges,
    in which each point's edges are listed from the shortest up.
    """

    def engine(self, name: str) -> "Paths":
        """Return the named one of `ENGINES`, or raise an error that says why it cannot run."""

    def distances(self, graph: Graph, sources: Array, limit: float) -> Array:
        """Return the (sources, n) path lengths; infinite where none is at most `limit`."""

    def nearest(self, graph: Graph, sources: Array) -> Array:
        """Return each point's distance from the nearest source."""

    def density(self, graph: Graph) -> Array:
        """Return NGMM's density: a sum over the points one and two edges away."""

    def nearest_lower(self, graph: Graph, sources: Array, keys: Array) -> Array:
        """Return each source's distance to the nearest point of lower int32 key. There is one."""

    def close_groups(
        self, graph: Graph, groups: Groups, radii: Array, reach: Array
    ) -> Iterator[tuple[Array, Array, Array]]:
        """List (a, b, shortest path between the two) for the other groups b within a's radius.

        That radius is the largest of `radii[a]`, and of `reach[v]` over the points v that are at
        most `reach[v]` from a. Rounding decides at the very edge. Each batch fits the memory
        budget, or holds about m pairs.
        """

    def costs(self, graph: Graph, groups: Groups, sweeps: Sweeps) -> Array:
        """For each search and group of its list, return -log of the weighted mean of exp(-g²).

        g is a member's distance from the search's sources. The result keeps its relative
        precision both where exp(-g²) rounds to 1 and where it underflows.
        """
