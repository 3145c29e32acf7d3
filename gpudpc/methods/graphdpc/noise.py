"""Points that belong to no cluster."""

import math

import numpy as np

from gpudpc.backend import Array, Backend
from gpudpc.index import Index
from gpudpc.methods.clustering import Clustering, rounded
from gpudpc.methods.graphdpc.analysis import Analysis
from gpudpc.methods.graphdpc.bridges import NO_PATH
from gpudpc.methods.graphdpc.evidence import VOID

# Noise begins where points of a density have become this much rarer than those of the commonest:
# just under an even cluster's density, and far out in a Gaussian's tail.
_RARE = 0.15
_BIN = 0.2  # in the log of density over the cluster's
_DENSER_BINS, _LEAST_BINS, _MOST_BINS = 5, 4, 14


def mark_noise(
    index: Index,
    weights: Array,
    analysis: Analysis,
    clustering: Clustering,
    least_weight: float | None,
) -> Clustering:
    """Mark the points far sparser than their cluster, and groups cut off from it by empty space.

    A cluster that would fall below `least_weight` keeps its sparse points.
    """
    backend, xp, k = index.backend, index.backend.xp, len(clustering.peaks)
    labels, density = clustering.labels, analysis.density
    # Dense points count for more, so that the noise itself hardly lowers the cluster's density.
    relative = density / density[clustering.peaks][labels]
    shares = weights * relative
    typical = backend.segment_sum(shares * xp.log(relative), labels, k)
    typical = xp.exp(typical / backend.segment_sum(shares, labels, k))
    power = min(analysis.dimension, 3)
    thinness = _least_thinness(backend, weights, power * xp.log(typical[labels] / relative))
    bars = rounded(backend, typical * density[clustering.peaks] * math.exp(-thinness / power))[
        labels
    ]

    point_volumes = analysis.totals[:, 1] / analysis.sizes
    least_cuts = VOID * xp.minimum(*(point_volumes[analysis.ends[:, side]] for side in range(2)))
    apart = _cut_off(index, analysis, clustering, analysis.sums[:, 0] >= least_cuts)
    kept = (density >= bars) & ~apart
    if least_weight is not None:
        kept |= (backend.segment_sum(weights * kept, labels, k) < least_weight)[labels]
    kept[clustering.peaks] = True
    return clustering._replace(labels=xp.where(kept, labels, np.int32(-1)), reach=1 / bars)


def mark_unreached(index: Index, analysis: Analysis, clustering: Clustering) -> Clustering:
    """Mark the pieces of a sparse graph that no path joins to a peak."""
    apart = _cut_off(index, analysis, clustering, analysis.sums[:, 0] > 2 * NO_PATH)
    labels = index.backend.xp.where(apart, np.int32(-1), clustering.labels)
    return clustering._replace(labels=labels)


def _least_thinness(backend: Backend, weights: Array, thinness: Array) -> float:
    """Find where the histogram of the points' thinness has fallen far, or begins to rise again."""
    xp, n_bins = backend.xp, _DENSER_BINS + _MOST_BINS + 1
    bins = xp.clip(xp.rint(thinness / _BIN) + _DENSER_BINS, 0, n_bins).astype(np.int32)
    heights = backend.to_host(rounded(backend, backend.segment_sum(weights, bins, n_bins + 1)))
    tail = heights[_DENSER_BINS + _LEAST_BINS : n_bins]
    ends = tail[:-1] < _RARE * heights[:n_bins].max()
    ends |= tail[1:] > 1.5 * tail[:-1]
    return _BIN * (_LEAST_BINS + (int(ends.argmax()) if ends.any() else len(ends)))


def _cut_off(index: Index, analysis: Analysis, clustering: Clustering, holds: Array) -> Array:
    """Mark the points that the links which hold join to no cluster's peak."""
    backend, m, ends = index.backend, len(analysis.peaks), analysis.ends[holds]
    pieces = backend.components(m, ends[:, 0].copy(), ends[:, 1].copy())
    reached = backend.xp.zeros(m, np.bool_)
    reached[pieces[analysis.groups[clustering.peaks]]] = True
    return ~reached[pieces][analysis.groups]
