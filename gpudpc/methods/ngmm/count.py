"""NGMM's number of clusters, where the user gives none."""

import math

from gpudpc.backend import Array, Backend
from gpudpc.backend.runs import tally
from gpudpc.methods.clustering import peak_places
from gpudpc.methods.count import count_from_scores
from gpudpc.methods.ngmm.analysis import Analysis

# A component is one long, even shape if it passes all three of these.
_FEWEST_CORES = 6  # fewer say little about how even it is
_LEAST_LENGTH = 0.7  # a core's δ² over the component's area; about 0.4 for two discs that touch
_MOST_UNEVENNESS = 0.18  # the spread of its micro-clusters' log radii; about 0.3 for Gaussians


def find_count(backend: Backend, analysis: Analysis, scores: Array, order: Array) -> int:
    """Return how many of the cores stand clear of the rest. `order` lists them by falling score."""
    xp = backend.xp
    others = analysis.parents != xp.arange(len(analysis.parents))
    if not bool(others.any()):
        return 1
    ordinary = analysis.density[others] * analysis.neighbor_distances[:, 0][others]
    count = min(count_from_scores(backend, xp.concatenate([scores, ordinary])), len(scores))
    splitting = xp.flatnonzero(analysis.leaders[order[:count]] != order[:count])
    if len(splitting) and _is_on_even_shape(backend, analysis, int(order[splitting[0]])):
        return max(1, int(splitting[0]))
    return count


def _is_on_even_shape(backend: Backend, analysis: Analysis, core: int) -> bool:
    """Say whether a core's component is long and of even density, like a ring.

    On such a shape, cores lie far apart by chance, and so a high score shows no cluster.
    """
    xp, m = backend.xp, len(analysis.cores)
    places = peak_places(backend, analysis.cores, analysis.parents)
    inside = analysis.leaders == analysis.leaders[core]
    radii, places = analysis.neighbor_distances[:, -1][inside[places]], places[inside[places]]
    if int(inside.sum()) < _FEWEST_CORES or not bool(((radii > 0) & xp.isfinite(radii)).all()):
        return False
    area = float((radii * radii).sum()) * math.pi / analysis.neighbor_distances.shape[1]
    levels = (
        backend.segment_sum(xp.log(radii), places, m)[places] / tally(backend, places, m)[places]
    )
    is_long = float(analysis.deltas[core]) ** 2 > _LEAST_LENGTH * area
    return is_long and float(levels.std()) < _MOST_UNEVENNESS
