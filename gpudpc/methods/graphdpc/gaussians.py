"""Redraw the borders between bell-shaped clusters, in up to three columns.

A border on the graph follows chance gaps between points. Where the clusters on both sides are as
compact as Gaussians, fitted Gaussians place it better. They are fitted to a sample.
"""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln

from gpudpc.backend import Array, Backend
from gpudpc.backend.links import Gaussians
from gpudpc.backend.runs import tally
from gpudpc.index import Index
from gpudpc.methods.graphdpc.analysis import Analysis

_MOST_ROUNDS, _SETTLED = 10, 0.001  # the share of the sample that may still move in the last
_LEAST_SAMPLE, _SAMPLE_PER_CLUSTER, _MOST_SAMPLE = 20_000, 700, 400_000
_FEWEST_POINTS = 12  # of the sample, to fit one Gaussian
_ROUNDING = 3.0  # points for each column that a round Gaussian adds to each fit
_MOST_NEGENTROPY = 0.45  # a Gaussian has 0, an even disc 0.31, and a half moon about 1
_PRIOR = 0.5  # with its full weight, a cluster that gained points would go on to gain more
# Chance bends a border by an area that grows a little faster than its length. So clusters that
# hardly touch, such as two boxes with a narrow gap, trade next to nothing.
_BEND, _BEND_POWER = 4.0, 1.5


_Moments = tuple[np.ndarray, np.ndarray, np.ndarray]


class _Sample(NamedTuple):
    backend: Backend
    points: Array
    weights: Array
    labels: Array  # before any border is redrawn
    columns: np.ndarray  # those that vary


class _Fit(NamedTuple):
    """Each cluster's Gaussian over the columns that vary, on the host."""

    weights: np.ndarray
    means: np.ndarray
    roots: np.ndarray  # Cholesky roots of the covariances

    @property
    def log_volumes(self) -> np.ndarray:
        return np.log(np.diagonal(self.roots, axis1=1, axis2=2)).sum(axis=1)


def redraw_borders(
    index: Index,
    weights: Array,
    analysis: Analysis,
    group_labels: Array,
    labels: Array,
    peaks: Array,
) -> Array:
    """Move each point of a bell-shaped cluster to the likeliest such cluster that it touches."""
    backend, xp, k = index.backend, index.backend.xp, len(peaks)
    if index.dimension is None or index.dimension > 3:
        return labels
    points = backend.asarray(index.layout()["points"], np.float64)
    count = min(max(_LEAST_SAMPLE, _SAMPLE_PER_CLUSTER * k), _MOST_SAMPLE)
    # In the order of the index, one cluster's points follow each other, which is faster.
    chosen = xp.sort(index.sample(count)) if count < index.size else index.positions()
    taken = backend.take_rows(points, chosen)
    columns = np.flatnonzero([bool((column != column[0]).any()) for column in taken.T])
    # On a curve or a surface, the neighbours' distances do not measure the entropy in space.
    if analysis.dimension < len(columns) - 0.5:
        return labels

    shares = weights[chosen] / analysis.mean_weight
    sample = _Sample(backend, taken, shares, labels[chosen], columns)
    moments = _moments(sample, sample.labels, k)
    pairs, allowances = _traders(sample, _fit(moments, 0.0), analysis, group_labels)
    if not len(pairs):
        return labels
    models = _settle(sample, moments, pairs, allowances)
    labels = backend.links.likeliest(points, labels, models)
    labels[peaks] = xp.arange(k, dtype=np.int32)
    return labels


def _traders(
    sample: _Sample, fit: _Fit, analysis: Analysis, group_labels: Array
) -> tuple[np.ndarray, np.ndarray]:
    """List the bell-shaped clusters that touch, as low · k + high in rising order.

    Also returns the most weight of the sample that each pair may trade.
    """
    backend, k = sample.backend, len(fit.weights)
    weights, levels = (
        backend.to_host(backend.segment_sum(analysis.totals[:, column].copy(), group_labels, k))
        for column in (0, 2)
    )
    levels = levels / weights
    is_bell = _negentropy(fit, weights, levels, analysis.n_neighbors) < _MOST_NEGENTROPY
    is_bell &= backend.to_host(tally(backend, sample.labels, k)) >= _FEWEST_POINTS
    links = backend.links.contract(analysis.ends, analysis.sums, group_labels, k)
    ends, sums = (backend.to_host(part) for part in links)
    pairs = ends[:, 0].astype(np.int64) * k + ends[:, 1]
    allowances = _BEND * (sums[:, 0] + 0.5) ** _BEND_POWER
    allowances *= len(sample.labels) / len(analysis.groups) * (1 + 1e-9)
    kept = np.flatnonzero(is_bell[ends].all(axis=1))
    kept = kept[np.argsort(pairs[kept])]
    return pairs[kept], allowances[kept]


def _negentropy(fit: _Fit, weights: np.ndarray, levels: np.ndarray, n_neighbors: int) -> np.ndarray:
    """Return how far each cluster's entropy is below that of a Gaussian with its covariance."""
    d, ranks = fit.means.shape[1], np.arange(1, n_neighbors + 1)
    # At a density of one point in a unit ball, this is the mean distance to the K nearest.
    spacing = np.exp(gammaln(ranks + 1 / d) - gammaln(ranks)).mean()
    unit_ball = d / 2 * math.log(math.pi) - math.lgamma(d / 2 + 1)
    entropy = np.log(weights) + unit_ball + d * (levels - math.log(spacing))
    return d / 2 * math.log(2 * math.pi * math.e) + fit.log_volumes - entropy


def _settle(
    sample: _Sample, moments: _Moments, pairs: np.ndarray, allowances: np.ndarray
) -> Gaussians:
    """Fit and relabel in turn, and drop each pair that would trade too much."""
    backend, labels, k = sample.backend, sample.labels, len(moments[0])
    for _ in range(_MOST_ROUNDS):
        fit, last = _fit(moments, _ROUNDING), labels
        labels = backend.links.likeliest(sample.points, sample.labels, _models(sample, fit, pairs))
        moved = backend.xp.flatnonzero(labels != sample.labels)
        before, after, weights = (
            backend.to_host(part[moved]) for part in (sample.labels, labels, sample.weights)
        )
        traders = np.minimum(before, after).astype(np.int64) * k + np.maximum(before, after)
        trades = np.searchsorted(pairs, traders)
        agreed = np.bincount(trades, weights, len(pairs)) <= allowances
        refused = moved[backend.asarray(~agreed[trades])]
        labels[refused] = sample.labels[refused]
        pairs, allowances = pairs[agreed], allowances[agreed]
        if int(backend.xp.count_nonzero(labels != last)) <= _SETTLED * len(labels):
            break
        moments = _moments(sample, labels, k)
    return _models(sample, fit, pairs)


def _moments(sample: _Sample, labels: Array, k: int) -> _Moments:
    """Return each cluster's weight, mean and covariance over the columns that vary."""
    columns, links = sample.columns, sample.backend.links
    weights, means, covariances = links.moments(sample.points, sample.weights, labels, k)
    return weights, means[:, columns], covariances[:, columns[:, None], columns]


def _fit(moments: _Moments, rounding: float) -> _Fit:
    (weights, means, covariances), d = moments, moments[1].shape[1]
    variances = np.trace(covariances, axis1=1, axis2=2) / d
    variances[variances <= 0] = 1.0
    share = (rounding * d / (rounding * d + weights) + 1e-9)[:, None, None]
    covariances = covariances + share * (variances[:, None, None] * np.eye(d) - covariances)
    return _Fit(weights, means, np.linalg.cholesky(covariances))  # it reads the lower triangle


def _models(sample: _Sample, fit: _Fit, pairs: np.ndarray) -> Gaussians:
    k, columns = len(fit.weights), sample.columns
    means, factors = np.zeros((k, 3)), np.zeros((k, 3, 3))
    means[:, columns] = fit.means
    factors[:, columns[:, None], columns] = np.linalg.inv(fit.roots)
    both_ways = np.sort(np.concatenate([pairs, pairs % k * k + pairs // k]))
    starts = np.searchsorted(both_ways, np.arange(k + 1) * k)
    offsets, rivals = (
        _PRIOR * np.log(fit.weights) - fit.log_volumes,
        (both_ways % k).astype(np.int32),
    )
    parts = (means, factors, offsets, starts, rivals)
    return Gaussians(*(sample.backend.asarray(part) for part in parts))
