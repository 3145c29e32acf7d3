"""The picture of GraphDPC's merge tree."""

from itertools import groupby
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from sklearn.utils.validation import check_is_fitted

from gpudpc.checks import check_count
from gpudpc.methods.graphdpc.tree import node_sums
from gpudpc.plot.drawing import axes_or_new, counted, palette

_FEWEST_BRANCHES, _MOST_BRANCHES = 50, 500
_MOST_NUMBERED = 40
_TICKS = (0, 1, 2, 5, 10, 20, 50, 100, 1000, 10_000)
_BLACK = np.zeros(3)


def tree(model: Any, *, n_branches: int | None = None, ax: Axes | None = None) -> Axes:
    """Draw how micro-clusters merge. A long stem is a group that stands well apart.

    A branch has its cluster's colour, or is black where it joins clusters. Heavier ones are wider.

    Parameters
    ----------
    model : a fitted GraphDPC
    n_branches : int, optional
        The most branches to draw; lighter ones are folded into them. By default, four for each
        cluster, from 50 to 500.
    ax : Matplotlib axes, optional
    """
    check_is_fitted(model)
    check_count("n_branches", n_branches, optional=True)
    if not hasattr(type(model), "merge_tree_"):
        raise ValueError(f"{type(model).__name__} has no merge tree; GraphDPC does.")
    linkage, leaf_weights, labels = model.merge_tree_
    n_leaves = len(labels)
    children = linkage[:, :2].astype(np.int32)
    weights = node_sums(children, leaf_weights[:, None])[:, 0]
    limit = n_branches or min(max(4 * model.n_clusters_, _FEWEST_BRANCHES), _MOST_BRANCHES)
    root, forks = _prune(children, weights, limit - 1)
    tips = _tips(root, forks)

    colours = palette(model.n_clusters_)
    places = {tip: (float(x), 0.0) for x, tip in enumerate(tips)}
    owners = {tip: labels[tip] for tip in tips}  # None where clusters have joined
    lines, line_colours, widths = [], [], []
    for node, branches in sorted(forks.items()):  # children come before their parents
        (left, _), (right, _) = branches
        x, y = places[node] = (places[left][0] + places[right][0]) / 2, linkage[node - n_leaves, 2]
        owners[node] = owners[left] if owners[left] == owners[right] else None
        for end, weight in branches:
            lines.append([places[end], (places[end][0], y), (x, y)])
            line_colours.append(_BLACK if owners[end] is None else colours[owners[end]])
            widths.append(0.5 + 3 * (weight / weights[-1]) ** 0.5)

    ax = axes_or_new(ax)
    ax.add_collection(LineCollection(lines, colors=line_colours, linewidths=widths))
    size = min(20, 2000 / len(tips))
    ax.scatter(range(len(tips)), np.zeros(len(tips)), size, colours[labels[tips]], zorder=3)
    # Groups with no edge between them merge far above all others.
    ax.set_yscale("asinh", linear_width=8)
    ax.set_yticks(_TICKS, [f"{tick:,}" for tick in _TICKS])
    ax.minorticks_off()
    ax.set_ylim(-0.3, 1.1 * max(1, *(y for _, y in places.values())))
    _number_clusters(ax, labels[tips])
    shown = f"{len(tips):,} of " * (len(tips) < n_leaves) + counted(n_leaves, "micro-cluster")
    ax.set_title(f"{type(model).__name__}: {counted(model.n_clusters_, 'cluster')}, {shown}")
    ax.set(xlabel="cluster", ylabel="height of the merge")
    return ax


def _prune(
    children: np.ndarray, weights: np.ndarray, n_forks: int
) -> tuple[int, dict[int, list[tuple[int, float]]]]:
    """Keep the merges whose lighter side is heaviest. Return the top one, and each one's branches.

    A branch is the kept merge or the leaf in which it ends, and its weight.
    """
    n_leaves = len(children) + 1
    sides = weights[children]
    kept = np.argsort(-sides.min(axis=1), kind="stable")[:n_forks]
    # A merge that is not kept has no kept one on its lighter side, so it leads to its heavier.
    ends = np.r_[np.arange(n_leaves), children[np.arange(len(children)), sides.argmax(axis=1)]]
    ends[n_leaves + kept] = n_leaves + kept
    while ((further := ends[ends]) != ends).any():
        ends = further
    forks = {
        int(n_leaves + merge): [(int(ends[side]), weights[side]) for side in children[merge]]
        for merge in kept
    }
    return int(ends[-1]), forks


def _tips(root: int, forks: dict[int, list[tuple[int, float]]]) -> list[int]:
    """List the leaves from left to right, with the heavier branch of each fork on the left."""
    tips, waiting = [], [root]
    while waiting:
        if (node := waiting.pop()) in forks:
            waiting += [end for end, _ in sorted(forks[node], key=lambda branch: branch[1])]
        else:
            tips.append(node)
    return tips


def _number_clusters(ax: Axes, labels: np.ndarray) -> None:
    """Write each cluster's label under its longest run of tips."""
    runs = [list(run) for _, run in groupby(range(len(labels)), labels.__getitem__)]
    middles = {str(labels[run[0]]): np.mean(run) for run in sorted(runs, key=len)}
    if len(middles) > _MOST_NUMBERED:
        middles = {}
    ax.set_xticks(list(middles.values()), list(middles), fontsize=8)
