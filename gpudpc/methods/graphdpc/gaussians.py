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
    chosen = index.sample(min(max(_LEAST_SAMPLE, _SAMPLE_PER_CLUSTER * k), _MOST_SAMPLE))
    taken = backend.take_rows(points, chosen)
    columns = np.flatnonzero([bool((column != column[0]).any()) for column in taken.T])
    # On a curve or a surface, the neighbours' distances do not measure the entropy in space.
    if analysis.dimension < len(columns) - 0.5:
        return labels

    shares = weights[chosen] / analysis.mean_weight
    sample = _Sample(backend, taken, shares, labels[chosen], columns)
    pairs, allowances = _traders(sample, analysis, group_labels, k)
    if not len(pairs):
        return labels
    models = _settle(sample, pairs, allowances, k)
    labels = backend.links.likeliest(points, labels, models)
    labels[peaks] = xp.arange(k, dtype=np.int32)
    return labels


def _traders(
    sample: _Sample, analysis: Analysis, group_labels: Array, k: int
) -> tuple[np.ndarray, np.ndarray]:
    """List the bell-shaped clusters that touch, as low · k + high in rising order.

    Also returns the most weight of the sample that each pair may trade.
    """
    backend = sample.backend
    weights, levels = (
        _sums(backend, analysis.totals[:, column].copy(), group_labels, k) for column in (0, 2)
    )
    levels = levels / weights
    is_bell = _negentropy(sample, weights, levels, analysis.n_neighbors) < _MOST_NEGENTROPY
    is_bell &= backend.to_host(tally(backend, sample.labels, k)) >= _FEWEST_POINTS
    links = backend.links.contract(analysis.ends, analysis.sums, group_labels, k)
    ends, sums = (backend.to_host(part) for part in links)
    pairs = ends[:, 0].astype(np.int64) * k + ends[:, 1]
    allowances = _BEND * (sums[:, 0] + 0.5) ** _BEND_POWER
    allowances *= len(sample.labels) / len(analysis.groups) * (1 + 1e-9)
    kept = np.flatnonzero(is_bell[ends].all(axis=1))
    kept = kept[np.argsort(pairs[kept])]
    return pairs[kept], allowances[kept]


def _negentropy(
    sample: _Sample, weights: np.ndarray, levels: np.ndarray, n_neighbors: int
) -> np.ndarray:
    """Return how far each cluster's entropy is below that of a Gaussian with its covariance."""
    d, ranks = len(sample.columns), np.arange(1, n_neighbors + 1)
    # At a density of one point in a unit ball, this is the mean distance to the K nearest.
    spacing = np.exp(gammaln(ranks + 1 / d) - gammaln(ranks)).mean()
    unit_ball = d / 2 * math.log(math.pi) - math.lgamma(d / 2 + 1)
    entropy = np.log(weights) + unit_ball + d * (levels - math.log(spacing))
    fit = _fit(sample, sample.labels, len(weights), 0.0)
    return d / 2 * math.log(2 * math.pi * math.e) + fit.log_volumes - entropy


def _settle(sample: _Sample, pairs: np.ndarray, allowances: np.ndarray, k: int) -> Gaussians:
    """Fit and relabel in turn, and drop each pair that would trade too much."""
    backend, labels = sample.backend, sample.labels
    for _ in range(_MOST_ROUNDS):
        fit, last = _fit(sample, labels, k, _ROUNDING), labels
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
    return _models(sample, fit, pairs)


def _sums(backend: Backend, values: Array, labels: Array, k: int) -> np.ndarray:
    return backend.to_host(backend.segment_sum(values, labels, k))


def _fit(sample: _Sample, labels: Array, k: int, rounding: float) -> _Fit:
    backend, d = sample.backend, len(sample.columns)
    weights = np.maximum(_sums(backend, sample.weights, labels, k), 1e-100)
    means, covariances, centred = np.empty((k, d)), np.zeros((k, d, d)), []
    for a, column in enumerate(sample.columns.tolist()):
        origin = float(sample.points[0, column])  # a large offset would swamp the sums
        values = sample.points[:, column] - origin
        means[:, a] = _sums(backend, sample.weights * values, labels, k) / weights
        centred.append(values - backend.xp.take(backend.asarray(means[:, a]), labels))
        means[:, a] += origin
        weighted = sample.weights * centred[a]
        for b in range(a + 1):
            covariances[:, a, b] = _sums(backend, weighted * centred[b], labels, k) / weights
    variances = np.trace(covariances, axis1=1, axis2=2) / d
    variances[variances <= 0] = 1.0
    share = (rounding * d / (rounding * d + weights) + 1e-9)[:, None, None]
    covariances += share * (variances[:, None, None] * np.eye(d) - covariances)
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
