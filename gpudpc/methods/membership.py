"""From a clustering of points to labels for rows, old and new."""

import math

import numpy as np

from gpudpc.backend import Array, Backend
from gpudpc.backend.runs import inverse
from gpudpc.index import Index, Neighbors
from gpudpc.methods.clustering import Clustering, falling_order

N_VOTERS = 10
_RUNNER_UP = 1 - 1e-6  # the most that another cluster may have, as a share of the label's vote


def number_by_weight(index: Index, weights: Array, clustering: Clustering) -> Clustering:
    """Renumber the clusters by falling total weight; ties go to the one with the lowest id."""
    backend, xp, k = index.backend, index.backend.xp, len(clustering.peaks)
    groups = backend.asarray(clustering.labels + 1, np.int32)  # noise is group 0
    totals = backend.segment_sum(weights, groups, k + 1)[1:]
    order = falling_order(backend, totals, backend.segment_min(index.ids, groups, k + 1)[1:])
    numbers = xp.concatenate([xp.full(1, -1, np.int32), inverse(backend, order)])
    peaks = backend.asarray(clustering.peaks[order], np.int32)
    return clustering._replace(labels=numbers[groups], peaks=peaks)


def nearest_labels(
    backend: Backend, clustering: Clustering, distances: Array, points: Array
) -> Array:
    """Label rows by their nearest points, or as noise where those are out of reach."""
    xp, reach = backend.xp, clustering.reach
    points = xp.maximum(points, 0)  # a row with no point at all is at an infinite distance
    if reach is None:
        reach = math.inf
    elif getattr(reach, "ndim", 0):
        reach = backend.asarray(reach)[points]
    return xp.where(distances < reach, clustering.labels[points], -1).astype(np.int32)


def vote(backend: Backend, clustering: Clustering, weights: Array, voters: Neighbors) -> Array:
    """Return (m, k) shares of a vote among each row's nearest points.

    A point votes with its weight times exp(-d² / s²), where s is the voters' mean distance. No
    cluster outvotes that of the nearest point, and a row with only noise around it is undecided.
    """
    xp, k = backend.xp, len(clustering.peaks)
    present, points = voters.positions >= 0, xp.maximum(voters.positions, 0)
    distances = xp.where(present, voters.distances, 0.0)
    spread = distances.sum(axis=1) / xp.maximum(present.sum(axis=1), 1)
    ratios = distances / xp.where(spread > 0, spread, 1.0)[:, None]
    votes = weights[points] * xp.exp(-ratios * ratios)
    columns = xp.where(present, clustering.labels[points], -1) + 1  # noise is column 0

    rows = xp.arange(len(points))
    totals = xp.zeros((len(points), k + 1))
    for slot in range(points.shape[1]):
        totals[rows, columns[:, slot]] += votes[:, slot]
    own = totals[rows, columns[:, 0]]
    xp.minimum(totals, xp.where(columns[:, 0] > 0, own * _RUNNER_UP, math.inf)[:, None], out=totals)
    totals[rows, columns[:, 0]] = own
    shares = totals[:, 1:]
    shares += (shares.sum(axis=1) == 0)[:, None]
    return shares / shares.sum(axis=1)[:, None]
