"""The merge tree in the form that SciPy draws."""

from typing import NamedTuple

import numpy as np

from gpudpc.backend import Backend
from gpudpc.methods.clustering import Clustering
from gpudpc.methods.graphdpc.analysis import Analysis
from gpudpc.methods.graphdpc.evidence import heights
from gpudpc.methods.graphdpc.tree import node_sums


class MergeTree(NamedTuple):
    """The tree over the m micro-clusters, as NumPy arrays."""

    linkage: np.ndarray  # (m - 1, 4) as scipy.cluster.hierarchy has it; the lowest height is 0
    weights: np.ndarray  # (m,) each leaf's rows, or their weight
    labels: np.ndarray  # (m,) the label of each leaf's peak


def merge_tree(backend: Backend, analysis: Analysis, clustering: Clustering) -> MergeTree:
    """Return the tree, with its merges from the lowest up."""
    children, m = backend.to_host(analysis.children), len(analysis.peaks)
    height = heights(children, backend.to_host(analysis.records))[m:]
    order = np.argsort(height, kind="stable")
    numbers = np.arange(2 * m - 1)
    numbers[m + order] = m + np.arange(m - 1)
    leaves = node_sums(children, np.ones((m, 1)))
    linkage = np.column_stack([numbers[children], height - height.min(initial=np.inf), leaves[m:]])
    return MergeTree(
        linkage[order],
        backend.to_host(analysis.totals)[:, 0] * analysis.mean_weight,
        backend.to_host(clustering.labels[analysis.peaks]),
    )
