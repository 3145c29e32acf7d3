"""From a clustering of points to labels for rows, old and new."""

import math

import numpy as np

from gpudpc.backend import Array, Backend
from gpudpc.backend.runs import by_batch, inverse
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


def vote(
    backend: Backend, clustering: Clustering, weights: Array, voters: Neighbors, shares: Array
) -> None:
    """Fill the (m, k) `shares` of a vote among each row's nearest points.

    A point votes with its weight times exp(-d² / s²), where s is the voters' mean distance. No
    cluster outvotes that of the nearest point, and a row with only noise around it is undecided.
    """

    def count(rows: slice) -> None:
        _vote(backend, clustering, weights, voters.at(rows), shares[rows])

    by_batch(backend, (len(shares), 2 * N_VOTERS), count)


def _vote(
    backend: Backend, clustering: Clustering, weights: Array, voters: Neighbors, shares: Array
) -> None:
    xp = backend.xp
    present, points = voters.positions >= 0, xp.maximum(voters.positions, 0)
    distances = xp.where(present, voters.distances, 0.0)
    spread = distances.sum(axis=1) / xp.maximum(present.sum(axis=1), 1)
    ratios = distances / xp.where(spread > 0, spread, 1.0)[:, None]
    votes = weights[points] * xp.exp(-ratios * ratios)
    labels = xp.where(present, clustering.labels[points], -1)

    # Each voter stands for its cluster's total, so no step but the last touches all k columns.
    totals, counts = xp.zeros(votes.shape), xp.zeros(votes.shape, np.int8)
    for slot in range(votes.shape[1]):
        same = labels == labels[:, slot, None]
        totals += same * votes[:, slot, None]
        counts += same
    most = xp.where(labels[:, :1] >= 0, totals[:, :1] * _RUNNER_UP, math.inf)
    totals = xp.where(labels == labels[:, :1], totals, xp.minimum(totals, most)) * (labels >= 0)
    whole = (totals / counts).sum(axis=1)

    shares.fill(0)
    shares[xp.flatnonzero(whole == 0)] = 1 / shares.shape[1]
    rows, slots = xp.nonzero(totals)
    shares[rows, labels[rows, slots]] = totals[rows, slots] / whole[rows]
