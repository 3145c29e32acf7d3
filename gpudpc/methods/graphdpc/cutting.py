"""From the merge tree to labels, for one count."""

import numpy as np

from gpudpc import progress
from gpudpc.backend import Array, Backend
from gpudpc.backend.runs import least_by_group
from gpudpc.index import Index
from gpudpc.methods.clustering import Clustering, falling_order, peak_places, rounded
from gpudpc.methods.graphdpc.analysis import Analysis
from gpudpc.methods.graphdpc.choice import best_splits, find_splits
from gpudpc.methods.graphdpc.evidence import weigh_splits
from gpudpc.methods.graphdpc.gaussians import redraw_borders
from gpudpc.methods.graphdpc.noise import mark_noise, mark_unreached
from gpudpc.methods.graphdpc.regime import regime_of
from gpudpc.methods.graphdpc.tree import branches, hand_down
from gpudpc.methods.graphdpc.walks import walk_labels

_FEW_POINTS = 10  # so few, each repeated as often, are categories and not a sample


def cut(
    index: Index,
    weights: Array,
    analysis: Analysis,
    count: int | None,
    least_weight: float | None,
    noise: bool,
) -> Clustering:
    """Label the points. A given count overrides `least_weight`."""
    backend, xp = index.backend, index.backend.xp
    progress.stage("cutting the tree")
    if count is not None:
        least_weight = None
    if count is not None and count > len(analysis.peaks):
        return _split_micro_clusters(index, weights, analysis, count, noise)

    splits = weigh_splits(backend, analysis)
    chosen = find_splits(splits, least_weight) if count is None else best_splits(splits, count)
    if count is None and not len(chosen) and _are_categories(weights, least_weight):
        return _split_micro_clusters(index, weights, analysis, index.size, noise)
    group_labels = _attach(backend, analysis, *branches(splits.children, chosen))
    peaks = _densest(backend, analysis, group_labels, len(chosen) + 1)
    labels = xp.take(group_labels, analysis.groups)

    if len(peaks) > 1:
        progress.stage("refining the borders")
        if analysis.neighbors is None:
            refined = redraw_borders(index, weights, analysis, group_labels, labels, peaks)
        else:
            refined = walk_labels(backend, weights, analysis.neighbors, labels, peaks)
        if least_weight is None or _lightest(backend, weights, refined, len(peaks)) >= least_weight:
            labels = refined
    clustering = Clustering(labels, peaks, analysis.density)
    return _set_aside(index, weights, analysis, clustering, noise, least_weight)


def _set_aside(
    index: Index,
    weights: Array,
    analysis: Analysis,
    clustering: Clustering,
    noise: bool,
    least_weight: float | None,
) -> Clustering:
    if noise:
        return mark_noise(index, weights, analysis, clustering, least_weight)
    return clustering if index.dimension else mark_unreached(index, analysis, clustering)


def _are_categories(weights: Array, least_weight: float | None) -> bool:
    least = max(_FEW_POINTS, least_weight or 0)
    return len(weights) <= _FEW_POINTS and float(weights.min()) >= least


def _lightest(backend: Backend, weights: Array, labels: Array, count: int) -> float:
    return float(backend.segment_sum(weights, labels, count).min())


def _attach(
    backend: Backend, analysis: Analysis, branch: np.ndarray, count: int, n_branches: int
) -> Array:
    """Label the micro-clusters: merge the branches again, but never two clusters."""
    xp, branch = backend.xp, backend.asarray(branch)
    if n_branches == count:
        return branch
    ends, sums = backend.links.contract(analysis.ends, analysis.sums, branch, n_branches)
    columns = (analysis.totals[:, column].copy() for column in range(3))
    totals = xp.stack([backend.segment_sum(part, branch, n_branches) for part in columns], axis=1)
    fixed, rule = xp.arange(n_branches) < count, regime_of(analysis.blend).rule
    children, _ = backend.links.merge(ends, sums, totals, fixed, rule)

    roots = np.ones(n_branches + len(children), np.bool_)
    roots[children.ravel()] = False
    trees = np.where(roots, np.cumsum(roots) - 1, -1).astype(np.int32)
    hand_down(children, trees)
    return backend.asarray(trees)[branch]


def _densest(backend: Backend, analysis: Analysis, group_labels: Array, count: int) -> Array:
    """Return each cluster's densest point; ties go to the lower id."""
    sparseness = rounded(backend, -analysis.density[analysis.peaks])
    keys = sparseness, backend.xp.arange(len(group_labels))
    return analysis.peaks[least_by_group(backend, group_labels, count, *keys)]


def _split_micro_clusters(
    index: Index, weights: Array, analysis: Analysis, count: int, noise: bool
) -> Clustering:
    """Make further peaks of the points that are farthest from their parents."""
    backend = index.backend
    steps = analysis.steps.copy()
    steps[analysis.peaks] = 2 * float(steps.max()) + 1
    peaks = falling_order(backend, steps, index.ids)[:count]
    parents = analysis.parents.copy()
    parents[peaks] = peaks
    clustering = Clustering(peak_places(backend, peaks, parents), peaks, analysis.density)
    return _set_aside(index, weights, analysis, clustering, noise, None)
