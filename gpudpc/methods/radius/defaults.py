"""The radius where the user gives none.

Defaults look at distinct points and ignore weights. So duplicates never shrink a radius, and the
cost of a sum is known beforehand.
"""

import math
from typing import NamedTuple

from gpudpc.backend import Array, Profile
from gpudpc.index import Index
from gpudpc.index.base import GAUSSIAN_REACH
from gpudpc.methods.radius.pairs import EXACT_POINTS, distance_quantile, few_columns

N_LISTED = 32
_QUANTILE = 0.02
_FEWEST, _MOST = 8, 128  # neighbours within the radius
_FEWEST_FOR_CORES = 10
_MOST_SUMMED = 512  # neighbours on average, before sums are cut short
_SHORTEST_REACH = 1.5  # in radii, for a Gaussian sum in a large set
_DROWNING_POINTS = 4 * N_LISTED
_WIDE, _WIDE_POINTS = 12, 2_000  # columns and points above which whole balls join every cluster
_PROBES = 256
_EDGES = (4, 6, 8, 12, 16, 24, 32, 48, 64)  # neighbour counts at which to look for an edge
_STEEPER = 1.5  # how much faster than usual a ball must grow there


class Window(NamedTuple):
    """A radius, and the part of its sums that is taken."""

    radius: float
    reach: float | None = None  # only points nearer than this, if the profile goes farther
    n_listed: int = 0  # if not 0, only this many nearest points


def default_window(index: Index, profile: Profile) -> Window:
    """Choose DPC's radius. Needs two points."""
    ones = index.backend.xp.ones(index.size)
    small = index.size <= EXACT_POINTS or index.dimension is None
    probes = index.sample(_PROBES if small else 2 * _PROBES)
    distances = _listed(index, probes, _MOST if small or few_columns(index) else 2 * N_LISTED)
    edge = _cluster_edge(distances)
    tight = _radii(distances, 0.25)[edge * 5 // 4 - 1] if edge else math.inf

    def mean_count(radius: float) -> float:
        return float(index.radius_sum(radius, ones, queries=probes).mean())

    if small:
        others = index.size - 1
        wanted = min(max(_QUANTILE * others, _FEWEST), _MOST, others)
        is_tighter = edge and mean_count(tight) < wanted
        radius = tight if is_tighter else distance_quantile(index, ones, wanted / others)
        # In many columns 4 radii take in every point, and the far ones drown the near.
        drowned = profile == "gaussian" and _many_columns(index) and index.size > _DROWNING_POINTS
        return Window(radius, n_listed=N_LISTED if drowned else 0)

    if few_columns(index):
        reach = max(_radii(distances, 0.5)[_MOST - 1], _radii(distances, 0.9)[N_LISTED // 2 - 1])
        radius = min(tight, reach / _SHORTEST_REACH if profile == "gaussian" else reach)
        reach = min(reach, radius * GAUSSIAN_REACH) if profile == "gaussian" else radius
        if mean_count(reach) <= _MOST_SUMMED:
            return Window(radius, reach)
    # A list bounds the cost in dense places, so the radius can suit the sparse ones.
    radius = _radii(distances, 0.9)[min(edge or N_LISTED, N_LISTED) - 1]
    return Window(radius, n_listed=N_LISTED)


def default_core_window(index: Index) -> Window:
    """Choose DCM-DPC's radius. Needs two points."""
    n = index.size
    most_points = _WIDE_POINTS if (index.dimension or 0) > _WIDE else EXACT_POINTS
    listed = n > most_points and _many_columns(index)
    k = min(_MOST, max(math.ceil(math.sqrt(n) / 2), min(_FEWEST_FOR_CORES, n // 10)))
    k, share = (N_LISTED // 2, 0.75) if listed else (k, 0.6)
    distances = _listed(index, index.sample(2 * _PROBES), min(2 * k, _MOST))
    radius = _radii(distances, share)[min(k, _cluster_edge(distances) or k) - 1]
    return Window(math.nextafter(radius, math.inf), n_listed=N_LISTED if listed else 0)


def _many_columns(index: Index) -> bool:
    return index.dimension is not None and not few_columns(index)


def _listed(index: Index, probes: Array, k: int) -> Array:
    """Return the probes' distances to their k nearest points, or to all; columns sorted."""
    return index.backend.xp.sort(index.knn(min(k, index.size - 1), probes).distances, axis=0)


def _radii(distances: Array, share: float) -> list[float]:
    """Return the radii that hold 1, 2, 3... neighbours for this share of the probes."""
    return distances[int(share * (len(distances) - 1))].tolist()


def _cluster_edge(distances: Array) -> int:
    """Find the number of neighbours at which balls outgrow their clusters; 0 if they do not.

    Inside a cluster, the distance to the k-th neighbour grows as a steady power of k. A ball that
    has used up its cluster must grow much faster to find more.
    """
    radii = _radii(distances, 0.25)
    if len(radii) < 2 * _EDGES[0]:
        return 0

    def growth(near: int, far: int) -> float:
        # The median of the k-th arrival in a Poisson process is about k - 1/3.
        return math.log(radii[far - 1] / radii[near - 1]) / math.log((3 * far - 1) / (3 * near - 1))

    usual = growth(2, 6)
    # On a lattice, distances grow in steps.
    if any(radii[k + 1] < radii[k] * 1.001 for k in range(5)):
        usual = max(usual, 0.5)
    steep = (k for k in _EDGES if 2 * k <= len(radii) and growth(k, 2 * k) > _STEEPER * usual)
    return next(steep, 0)
