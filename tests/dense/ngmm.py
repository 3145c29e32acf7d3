"""DPC-NGMM as its definition reads, over full matrices. It shares no code with the package."""

from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.spatial.distance import cdist


class Result(NamedTuple):
    labels: np.ndarray  # numbered by falling weight
    density: np.ndarray
    delta: np.ndarray
    peaks: np.ndarray  # one for each label


def ngmm(X, n_clusters, n_neighbors=10, similarity="mean", sample_weight=None, peaks=None):
    """Cluster rows, unscaled. `peaks` are row numbers, both here and in the result."""
    points, rows, ids = np.unique(X + 0.0, axis=0, return_index=True, return_inverse=True)
    weights = np.bincount(ids, sample_weight).astype(float)
    method = Method(cdist(points, points), weights, n_neighbors, similarity)
    result = method.cut(n_clusters, None if peaks is None else ids[peaks])
    return Result(result.labels[ids], result.density[ids], result.delta[ids], rows[result.peaks])


def coarse(values):
    """Values that agree to 36 bits are tied."""
    mantissas, exponents = np.frexp(np.asarray(values, float))
    return np.ldexp(np.floor(mantissas * 2.0**37 + 0.5) / 2.0**37, exponents)


def falling(values):
    return np.argsort(-coarse(values), kind="stable")


class Method:
    """The method on a matrix of distances between distinct points, where the first wins a tie."""

    def __init__(self, distances, weights, n_neighbors, similarity="mean"):
        n = len(distances)
        self.distances, self.weights, self.similarity = distances, weights, similarity
        others = distances + np.diag(np.full(n, np.inf))
        lists = np.argsort(others, axis=1, kind="stable")[:, : min(n_neighbors, n - 1)]
        near = np.zeros((n, n), bool)
        near[np.arange(n)[:, None], lists] = True
        self.joined = near & near.T
        edges = np.nonzero(self.joined)
        self.geodesics = csgraph.dijkstra(sparse.csr_array((distances[edges], edges), (n, n)))
        self.density = np.array([self._density(i) for i in range(n)])
        self.order = falling(self.density)
        self.ranks = np.argsort(self.order)
        self.parents = np.where(self.joined | np.eye(n, dtype=bool), self.ranks, n).argmin(axis=1)

    def _density(self, i):
        first = self.joined[i]
        second = self.joined[first].any(axis=0) & ~first
        second[i] = False
        if not (degree := first.sum()):
            return 0.0
        g = self.geodesics[i]
        alpha = np.exp(-g[first] / self.distances[i, first].mean()) + 1
        inner = np.exp(-(g[first] ** 2) * alpha / degree).sum()
        return inner + np.exp(-(g[second] ** 2)).sum() / (np.exp(-(degree**2)) + degree)

    def _farthest(self, i):
        return falling(np.where(np.isfinite(self.geodesics[i]), self.geodesics[i], -1))[0]

    def _deltas(self, cores):
        g = self.geodesics
        deltas = np.array([g[c, cores[:i]].min(initial=np.inf) for i, c in enumerate(cores)])
        ends = [self._farthest(core) for core in cores[np.isinf(deltas)]]
        deltas[np.isinf(deltas)] = max(g[end, self._farthest(end)] for end in ends)
        return deltas

    def _peaks(self, k):
        is_core = self.parents[self.order] == self.order
        cores, others = self.order[is_core], self.order[~is_core]
        if k <= len(cores):
            return cores[falling(self.density[cores] * self._deltas(cores))[:k]]
        scores = self.density[others] * self.distances[others, self.parents[others]]
        return np.concatenate([cores, others[falling(scores)[: k - len(cores)]]])

    def cost(self, a, b):
        """Return -log C for two lists of points."""
        squares = self.geodesics[np.ix_(a, b)] ** 2
        if np.isinf(least := squares.min()):
            return np.inf
        weight_a, weight_b = self.weights[a].sum(), self.weights[b].sum()
        shares = np.outer(self.weights[a], self.weights[b]) / (weight_a * weight_b)
        mean = (shares * np.exp(least - squares)).sum()
        log = np.log1p((shares * np.expm1(least - squares)).sum()) if mean > 0.5 else np.log(mean)
        if self.similarity == "sum":
            log += np.log(weight_a * weight_b / (weight_a + weight_b))
        return least - log

    def _costs(self, roots, cores):
        """Return the rounded costs above the diagonal; so ties go to the denser cores."""
        members = [np.flatnonzero(roots == core) for core in cores]
        costs = np.full((len(cores),) * 2, np.inf)
        for a, b in zip(*np.triu_indices(len(cores), 1), strict=True):
            costs[a, b] = self.cost(members[a], members[b])
        return coarse(costs)

    def _roots(self, peaks):
        roots = self.parents.copy()
        roots[peaks] = peaks
        while (roots[roots] != roots).any():
            roots = roots[roots]
        return roots

    def forest(self, cores):
        """List the pairs of the best spanning forest over the cores, from the most similar down."""
        costs, trees, links = self._costs(self._roots(cores), cores), np.arange(len(cores)), []
        for pair in np.argsort(costs, axis=None, kind="stable")[: np.isfinite(costs).sum()]:
            a, b = divmod(pair, len(cores))
            if trees[a] != trees[b]:
                trees[trees == trees[a]] = trees[b]
                links.append((a, b))
        return links

    def _merge(self, costs, labels):
        while True:
            open_costs = np.where((labels >= 0)[:, None] != (labels >= 0), costs, np.inf)
            a, b = divmod(open_costs.argmin(), len(costs))
            if np.isinf(open_costs[a, b]):
                return labels
            labels[a] = labels[b] = max(labels[a], labels[b])

    def cut(self, n_clusters, peaks=None):
        peaks = self._peaks(n_clusters) if peaks is None else np.asarray(peaks)
        roots = self._roots(peaks)
        cores = self.order[roots[self.order] == self.order]
        delta = np.zeros(len(roots))
        delta[cores] = self._deltas(cores)

        labels = np.full(len(roots), -1)
        labels[peaks] = np.arange(len(peaks))
        if len(cores) > len(peaks):
            labels[cores] = self._merge(self._costs(roots, cores), labels[cores])
        labels = labels[roots]
        labelled = np.flatnonzero(labels >= 0)
        while (labels < 0).any():
            component = np.isfinite(self.geodesics[labels.argmin()])
            gaps = self.distances[np.ix_(component, labelled)].min(axis=0)
            labels[component] = labels[labelled[gaps.argmin()]]

        firsts = np.unique(labels, return_index=True)[1]
        by_weight = np.lexsort((firsts, -coarse(np.bincount(labels, self.weights))))
        return Result(np.argsort(by_weight)[labels], self.density, delta, peaks[by_weight])
