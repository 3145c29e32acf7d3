"""DPC and DCM-DPC stated plainly, on full matrices of distances between rows.

Nothing here knows of weights: a test repeats the rows instead.
"""

import math
from collections import Counter
from types import SimpleNamespace

import numpy as np
from scipy.sparse.csgraph import connected_components
from scipy.spatial.distance import cdist, pdist
from scipy.stats import kurtosis


def awkward_rows(kind, seed, n=150):
    """Return shuffled rows with duplicates: in 2 columns, on a lattice, or in 16 columns."""
    rng = np.random.default_rng(seed)
    d = 16 if kind == "wide" else 2
    X = rng.normal(size=(n, d)) + 3 * rng.normal(size=(4, d))[rng.integers(4, size=n)]
    X = np.round(2 * X) if kind == "lattice" else X
    return rng.permutation(np.vstack([X, X[rng.integers(n // 3, size=n // 4)]]))


def quantile_radius(X, quantile):
    distances = np.sort(pdist(X))
    return distances[math.ceil(quantile * len(distances) - 1e-9) - 1]


def moment_radius(X, factor):
    distances = pdist(X)
    return factor * distances.mean() / kurtosis(distances, fisher=False)


def density(X, radius, profile):
    """Return each row's density."""
    d = cdist(X, X)
    if profile == "fuzzy":
        return np.maximum(0, 1 - d / radius).sum(axis=1)
    np.fill_diagonal(d, np.inf)
    if profile == "cutoff":
        return (d < radius).sum(axis=1).astype(float)
    return (np.exp(-((d / radius) ** 2)) * (d < 4 * radius)).sum(axis=1)


def _significant(values):
    return np.array([float(f"{value:.9e}") for value in values])


def dpc(X, k, radius, profile="gaussian", score="delta"):
    """Return labels, density, delta and halo for each row, and the centres."""
    points, first, point_of = np.unique(X, axis=0, return_index=True, return_inverse=True)
    rho = density(X, radius, profile)[first]
    level = _significant(rho)
    order = sorted(range(len(points)), key=lambda i: (-level[i], i))
    d = cdist(points, points)
    delta, xi, parent = np.zeros(len(points)), np.zeros(len(points)), {}
    for place, i in enumerate(order):
        denser, sparser = order[:place], order[place + 1 :]
        if denser:
            parent[i] = denser[np.argmin(d[i, denser])]
        delta[i] = d[i, parent[i]] if denser else d[i].max()
        xi[i] = d[i, sparser].min() if sparser else delta[i]
    gamma = _significant(rho * (delta if score == "delta" else delta - xi))
    centres = order[:1] + sorted(order[1:], key=lambda i: -gamma[i])[: k - 1]

    labels = np.empty(len(points), int)
    for i in order:
        labels[i] = centres.index(i) if i in centres else labels[parent[i]]
    border = ((d < radius) & (labels[:, None] != labels)).any(axis=1)
    halo = [
        level[i] <= level[border & (labels == labels[i])].max(initial=-1) for i in range(len(d))
    ]
    return SimpleNamespace(
        labels=labels[point_of],
        density=rho[point_of],
        delta=delta[point_of],
        halo=np.array(halo)[point_of],
        centres=points[centres],
    )


def dcmdpc(X, radius, min_density, n_listed=None, n_joined=None):
    """Return labels and density for each row.

    With `n_listed` a ball holds only that many nearest rows, and cores join only if each is among
    the other's `n_joined` nearest.
    """
    ids = np.unique(X, axis=0, return_inverse=True)[1]
    d = cdist(X, X)
    near = linked = d < radius
    if n_listed is not None:
        places = np.array([np.lexsort((ids, row)).argsort() for row in d])
        linked = near & (np.maximum(places, places.T) <= n_joined)
        near = near & (places <= n_listed)
    rho = near.sum(axis=1)
    cores = np.flatnonzero(rho > min_density)
    labels = np.full(len(X), -1)
    labels[cores] = connected_components(linked[np.ix_(cores, cores)], directed=False)[1]
    while True:
        before = labels.copy()
        for i in np.flatnonzero(before < 0):
            voters = np.flatnonzero(near[i] & (before >= 0))
            if len(voters):
                votes = Counter(before[voters])
                best = min((-votes[before[j]], d[i, j], ids[j], before[j]) for j in voters)
                labels[i] = best[-1]
        if (labels == before).all():
            return SimpleNamespace(labels=labels, density=rho)


def same_partition(first, second):
    """Tell whether two labellings differ only in their names, with the same noise."""
    pairs = set(zip(first.tolist(), second.tolist(), strict=True))
    return len(pairs) == len(set(first.tolist())) == len(set(second.tolist())) and all(
        (a < 0) == (b < 0) for a, b in pairs
    )
