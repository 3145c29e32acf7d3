"""Shorter lists for data that is all tiny clusters, each of which a full list would outgrow."""

import numpy as np

from gpudpc.backend import Array
from gpudpc.index import Index
from gpudpc.methods.graphdpc.analysis import Analysis, build_tree
from gpudpc.methods.graphdpc.choice import find_splits
from gpudpc.methods.graphdpc.evidence import weigh_splits

_SHORT_LIST = 3
_FEWEST_POINTS, _MOST_POINTS = 120, 100_000  # above, a second tree costs too much for a rare case
# Short lists also break one cloud of points, but into fewer pieces than this, or larger ones.
_FEWEST_CLUSTERS, _LARGEST_MEAN = 30, 12
# They do cut a curve into tiny pieces. Along one, 4 times the neighbours are 4 times as far; in a
# plane, twice.
_PROBES, _NEAR, _FAR, _CURVE_GROWTH = 128, 12, 48, 2.6


def analyse(index: Index, weights: Array, n_neighbors: int) -> Analysis:
    """Build the merge tree; from short lists if only those show clusters, and tiny ones."""
    analysis = build_tree(index, weights, n_neighbors)
    may_hide = _FEWEST_POINTS <= index.size <= _MOST_POINTS and n_neighbors > _SHORT_LIST
    if not may_hide or _count(index, analysis) > 1 or _may_be_curve(index):
        return analysis
    finer = build_tree(index, weights, _SHORT_LIST)
    fewest = max(_FEWEST_CLUSTERS, index.size / _LARGEST_MEAN)
    return finer if _count(index, finer) >= fewest else analysis


def _count(index: Index, analysis: Analysis) -> int:
    return len(find_splits(weigh_splits(index.backend, analysis), None)) + 1


def _may_be_curve(index: Index) -> bool:
    distances = index.backend.to_host(index.knn(_FAR, index.sample(_PROBES)).distances)
    near, far = np.median(distances[:, [_NEAR - 1, _FAR - 1]], axis=0)
    return not far < _CURVE_GROWTH * near
