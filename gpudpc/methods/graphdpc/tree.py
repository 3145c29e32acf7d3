"""Passes over a merge tree, on the host. With m leaves, merge i is node m + i."""

import math

import numpy as np

from gpudpc.backend.host import jit


@jit
def add_up(children: np.ndarray, values: np.ndarray) -> None:
    """Add to the row of each merge the rows of its children, from the leaves up."""
    m = len(values) - len(children)
    for i in range(len(children)):
        for column in range(values.shape[1]):
            values[m + i, column] += values[children[i, 0], column] + values[children[i, 1], column]


def node_sums(children: np.ndarray, leaves: np.ndarray) -> np.ndarray:
    """Return the sum of the leaves' rows under each node."""
    values = np.concatenate([leaves, np.zeros((len(children), leaves.shape[1]))])
    add_up(children, values)
    return values


@jit
def hand_down(children: np.ndarray, labels: np.ndarray) -> None:
    """Give the label of each node that has one (is not -1) to all the nodes under it."""
    m = len(labels) - len(children)
    for i in range(len(children) - 1, -1, -1):
        if labels[m + i] >= 0:
            labels[children[i, 0]] = labels[children[i, 1]] = labels[m + i]


@jit
def hand_up(children: np.ndarray, values: np.ndarray) -> None:
    """Raise the value of each merge to the largest under it."""
    m = len(values) - len(children)
    for i in range(len(children)):
        values[m + i] = max(values[m + i], values[children[i, 0]], values[children[i, 1]])


def highest_under(children: np.ndarray, values: np.ndarray, at_leaves: float) -> np.ndarray:
    """Return, for each node, the largest of the merges' values at or under it."""
    highest = np.concatenate([np.full(len(children) + 1, at_leaves), values])
    hand_up(children, highest)
    return highest


@jit
def lift(children: np.ndarray, evidence: np.ndarray, highest: np.ndarray) -> None:
    """Raise each merge's evidence to that of a split on each of its sides.

    If both sides hold several clusters, they are apart from each other too. After this, the splits
    above any threshold make one cluster more than there are of them. `highest` is scratch.
    """
    m = len(children) + 1
    for leaf in range(m):
        highest[leaf] = -math.inf
    for i in range(len(children)):
        first, second = highest[children[i, 0]], highest[children[i, 1]]
        evidence[i] = max(evidence[i], min(first, second))
        highest[m + i] = max(evidence[i], first, second)


def branches(children: np.ndarray, splits: np.ndarray) -> tuple[np.ndarray, int, int]:
    """Cut the tree at the merges `splits`, and at those above them.

    Returns each leaf's branch, the number of clusters, and the number of branches. The clusters
    are the first branches: the sides of splits. The rest hung on the way from there to the root.
    """
    m = len(children) + 1
    is_split = np.zeros(m - 1)
    is_split[splits] = 1
    undone = highest_under(children, is_split, 0.0) > 0
    above = np.flatnonzero(undone[m:] & (is_split == 0))
    sides = (children[merges].ravel() for merges in (np.sort(splits), above))
    clusters, rest = (nodes[~undone[nodes]] for nodes in sides)
    nodes = np.concatenate([clusters, rest]) if len(splits) else np.array([2 * m - 2])
    labels = np.full(2 * m - 1, -1, np.int32)
    labels[nodes] = np.arange(len(nodes))
    hand_down(children, labels)
    return labels[:m], len(splits) + 1, len(nodes)
