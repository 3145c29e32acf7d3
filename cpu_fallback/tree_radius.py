"""The points of a tree within a bound: summed, or listed."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from cpu_fallback.jit import jit
from cpu_fallback.lanes import LANES, box_distances, leaf_distances, lowest_bit
from cpu_fallback.tree_search import STACK

if TYPE_CHECKING:
    from cpu_fallback.tree import CpuTree

_CUTOFF, _GAUSSIAN, _FUZZY, _LIST = range(4)
_PROFILES = {"cutoff": _CUTOFF, "gaussian": _GAUSSIAN, "fuzzy": _FUZZY}
_GRAIN = 128


def radius_sum(
    tree: CpuTree, own: np.ndarray, weights: np.ndarray, bound: float, profile: str, radius: float
) -> np.ndarray:
    """For each position in `own`, sum weight times profile over the other points in bound."""
    sums = np.empty(len(own))
    unused = (np.empty(0, np.int64), np.empty(0, np.int32))
    job = (own, float(bound), _PROFILES[profile], float(radius), weights, sums, *unused)
    tree.pool.run(_visit, len(own), _GRAIN, tree.leaves, tree.boxes, tree.first_leaf, *job)
    return sums


def within(
    tree: CpuTree, own: np.ndarray, bound: float, offsets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """List the squared distances and positions of the other points in bound."""
    squared, positions = np.empty(offsets[-1]), np.empty(offsets[-1], np.int32)
    job = (own, float(bound), _LIST, 0.0, np.empty(0), squared, offsets, positions)
    tree.pool.run(_visit, len(own), _GRAIN, tree.leaves, tree.boxes, tree.first_leaf, *job)
    return squared, positions


@jit
def _visit(
    start: int,
    stop: int,
    leaves: np.ndarray,
    boxes: np.ndarray,
    first_leaf: int,
    own: np.ndarray,
    bound: float,
    task: int,
    radius: float,
    weights: np.ndarray,
    out: np.ndarray,
    offsets: np.ndarray,
    positions: np.ndarray,
) -> None:
    d, last = leaves.shape[1], np.nextafter(bound, -1.0)
    query, apart, waiting = np.empty(d), np.empty(LANES), np.empty(STACK, np.int64)
    for i in range(start, stop):
        itself = own[i]
        for column in range(d):
            query[column] = leaves[itself // LANES, column, itself % LANES]
        total, end = 0.0, offsets[i] if task == _LIST else 0
        waiting[0], depth = 0, 1
        while depth:
            depth -= 1
            node = waiting[depth]
            if node < first_leaf:
                mask = box_distances(boxes, node, query, d, last, apart, 0)
                while mask:
                    waiting[depth] = node * LANES + 1 + lowest_bit(mask)
                    mask &= mask - 1
                    depth += 1
                continue
            mask = leaf_distances(leaves, node - first_leaf, query, d, last, apart, 0)
            while mask:
                lane = lowest_bit(mask)
                mask &= mask - 1
                j = (node - first_leaf) * LANES + lane
                if j == itself:
                    continue
                if task == _CUTOFF:
                    total += weights[j]
                elif task == _GAUSSIAN:
                    total += weights[j] * math.exp(-apart[lane] / (radius * radius))
                elif task == _FUZZY:
                    total += weights[j] * (1.0 - math.sqrt(apart[lane]) / radius)
                else:
                    out[end], positions[end] = apart[lane], j
                    end += 1
        if task != _LIST:
            out[i] = total
