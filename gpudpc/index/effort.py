"""How far an approximate search must look, read from where a sample's true neighbours lie."""

import math

import numpy as np

from gpudpc.backend import Array
from gpudpc.index.base import Neighbors

TARGET_RECALL = 0.95
_STANDARD_ERRORS = 2.5  # by which the sampled recall must clear the target
_SHORTLISTED_SHARE = 0.995  # of the true neighbours; the cells get the rest of the target's room
# A row whose sketch shows less of its distances than this share of the usual differs from its
# neighbours along other axes, as the rows of a rare cluster may.
_TRUSTED_SHARE = 0.75


def remoteness(distances: Array, sizes: Array) -> Array:
    """Rate each query's cells, given nearest first, by how little a probe would repay.

    It is the points in nearer cells, times how much farther the centre is than the nearest. So a
    query deep inside its cell probes few, and one between many cells probes them all.
    """
    farther = 1.0 - distances[:, :1] / (distances + (distances == 0))
    return (sizes.cumsum(axis=1) - sizes) * farther


def among(positions: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Mark the positions that the same row of `others` holds."""
    rows = np.arange(len(positions))[:, None] << 32
    return np.isin(rows + positions, rows + others, assume_unique=True)


def most_spares(k: int) -> int:
    """Return the spare places in a shortlist beyond which sketches no longer pay."""
    return 2 * k + 8


def fit_shortlist(truth: Neighbors, sketched: Neighbors) -> tuple[int, float, np.ndarray]:
    """Return `Effort.spares` and `Effort.trust`, and mark the true neighbours that they lose."""
    (m, k), length = truth.positions.shape, sketched.positions.shape[1]
    listed = among(sketched.positions, truth.positions)
    enough = np.flatnonzero(listed.sum(axis=0).cumsum() >= _SHORTLISTED_SHARE * m * k)
    if not len(enough) or length == k:
        return 0, 0.0, np.zeros((m, k), bool)
    length = max(int(enough[0]), k) + 1
    usual = np.median(sketched.distances[:, length - 1] / truth.distances[:, -1])
    kept = among(truth.positions, sketched.positions[:, :length])
    return length - k, _TRUSTED_SHARE * float(usual), ~kept


def fit_probes(
    apart: np.ndarray, edges: np.ndarray, truth: np.ndarray, lost: np.ndarray
) -> tuple[int, float]:
    """Return the least `Effort.n_probes` and `Effort.remoteness` that reach the target recall.

    `apart` holds each query's distances to all the centres, and `truth` its neighbours' positions.
    """
    order = np.argsort(apart, axis=1, kind="stable")
    rates = remoteness(np.take_along_axis(apart, order, axis=1), np.diff(edges)[order])
    cells = np.searchsorted(edges, truth, "right") - 1
    turns = np.take_along_axis(np.argsort(order, axis=1), cells, axis=1)
    needed = np.take_along_axis(rates, turns, axis=1)
    for most in np.quantile(needed, np.linspace(TARGET_RECALL, 1, 51), method="higher"):
        recalls = np.sort(((needed <= most) & ~lost).mean(axis=1))
        error = recalls.std() / math.sqrt(len(recalls))
        if recalls.mean() - _STANDARD_ERRORS * error >= TARGET_RECALL:
            break
    return int(turns[needed <= most].max()) + 1, float(most)
