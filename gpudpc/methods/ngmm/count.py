"""NGMM's number of clusters, where the user gives none."""

from gpudpc.backend import Array, Backend
from gpudpc.methods.count import count_from_scores

_OVERRULING = 2  # times the count of components
_MOST_CORES = 0.7  # a count above this share of the cores only tells them from other points


def find_count(backend: Backend, core_scores: Array, leads: Array, other_scores: Array) -> int:
    """Return how many of the cores, which come by falling score, stand clear of the rest.

    `leads` marks the densest core of each component, and `other_scores` shows what is ordinary.
    Along a thin shape, cores lie far apart by chance and so score well above other points. So
    where the components stand clear among the cores, a count a little higher is not believed.
    """
    n_cores = len(core_scores)
    count = count_from_scores(backend, backend.xp.concatenate([core_scores, other_scores]))
    count = min(count, n_cores)
    few = count_from_scores(backend, core_scores)
    are_components = 1 < few < n_cores and bool(leads[few - 1]) and not bool(leads[few])
    if are_components and not _OVERRULING * few <= count <= _MOST_CORES * n_cores:
        return few
    return count
