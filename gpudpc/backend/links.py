"""GraphDPC's work on each edge and each point, which array code cannot do fast."""

from __future__ import annotations

from typing import Any, NamedTuple, Protocol

from gpudpc.backend.core import Array


class Edges(NamedTuple):
    """The directed edges from each point to its K nearest. An entry that names its row is absent.

    An edge of length d has the *affinity* (exp(-sharpness · d² / (s(i) s(j))) · m + floor) ·
    √(w(i) w(j)), where m is 1 if the edge is mutual and `one_way` if not. Its *level* is the mean
    of its ends' levels, or log(d / 2) if that is higher: a long edge crosses empty space.
    """

    distances: Array  # (n, K) float64
    neighbors: Array  # (n, K) positions
    mutual: Array  # (n, K) bool
    spacing: Array  # (n,) s, above 0
    levels: Array  # (n,) higher is sparser
    weights: Array  # (n,) w
    sharpness: float
    one_way: float
    floor: float


class MergeRule(NamedTuple):
    """score = log(cut / (smaller volume · larger volume ** power)) - valley_cost · valley.

    The *valley* is the link's mean level less the average of its two groups' mean levels.
    """

    power: float
    valley_cost: float


class Gaussians(NamedTuple):
    """One model for each cluster: score = offset - |factor · (x - mean)|² / 2."""

    means: Array  # (k, 3); columns that the points lack hold 0
    factors: Array  # (k, 3, 3) lower triangular
    offsets: Array  # (k,)
    starts: Array  # (k + 1,) int64: cluster c's rivals are rivals[starts[c]:starts[c + 1]]
    rivals: Array  # int32


class Links(Protocol):
    """The primitives.

    *Links* between groups are two arrays: `ends`, (n_links, 2) int32 groups, and `sums`,
    (n_links, 2) float64. The sums are the *cut*, or total affinity, and affinity times level.
    """

    def row_means(self, distances: Array) -> Array:
        """Return the mean of each row of a float64 matrix."""

    def neighbor_means(self, values: Array, neighbors: Array) -> Array:
        """Return the mean of float64 values over each point's neighbours."""

    def parents(self, edges: Edges, ids: Array, reach: int) -> tuple[Array, Array]:
        """Return each point's parent and the distance to it; itself and 0 for a peak.

        The parent is the nearest denser mutual neighbour among the first `reach`, or any denser
        one of them if none is mutual. Denser is a lower level, or an equal one and a lower id.
        """

    def link(self, edges: Edges, groups: Array, n_groups: int) -> tuple[Array, Array, Array]:
        """Sum the edges between groups into links, as `contract` would.

        Also returns, for each point, the affinity of its edges that stay in its group.
        """

    def contract(
        self, ends: Array, sums: Array, groups: Array, n_groups: int
    ) -> tuple[Array, Array]:
        """Replace each end by its group, drop loops, and sum the links that have equal ends.

        The lower end comes first. Links come in any order that is the same on each run.
        """

    def merge(
        self, ends: Array, sums: Array, totals: Array, fixed: Array, rule: MergeRule
    ) -> tuple[Any, Any]:
        """Merge, in rounds, each two groups that are each other's best link, until none is left.

        The links are as `contract` leaves them. `totals` is (n_groups, 3): weight, volume, and
        weight times level. Two groups that each hold a `fixed` one never merge. Scores compare in
        steps of 2^-20, and equal ones by a hash of the two nodes, so that a lattice needs few
        rounds too. A merged group takes the place of its first part, and a round's merges are
        numbered in the order of those places.

        Returns a forest on the host, whose leaves are the groups and in which merge i is node
        n_groups + i: (n_merges, 2) int32 children, and (n_merges, 3) the link's sums and score.
        """

    def both_ways(self, neighbors: Array) -> tuple[Array, Array]:
        """Return (int64 starts, positions): each point's neighbours, and those that name it.

        A row comes in any order, and holds a mutual neighbour twice.
        """

    def walk(
        self, starts: Array, targets: Array, labels: Array, values: Array, n_labels: int
    ) -> tuple[Array, Array]:
        """Take one step of a random walk that keeps one label and one int64 value at each point.

        A point gets the label whose values have the largest sum over its row of `both_ways` (the
        lower label of two equal ones), and that sum over the row's length, rounded down.
        """

    def moments(self, points: Array, weights: Array, labels: Array, k: int) -> tuple[Any, Any, Any]:
        """Return each label's weight (at least 1e-100), mean and covariance, on the host.

        The points are float64, in up to 3 columns. Only a covariance's lower triangle is filled.
        """

    def likeliest(self, points: Array, labels: Array, models: Gaussians) -> Array:
        """Relabel float64 points of up to 3 columns by the best-scoring of their cluster's rivals.

        Rivals are tried in order, and each must beat the best so far by more than 1e-6.
        """
