"""The points of a tree within a bound: summed, or listed."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from cpu_fallback.jit import helper, jit
from cpu_fallback.lanes import LANES, box_distances, leaf_distances, lowest_bit
from cpu_fallback.radius_lanes import add_cutoff, add_fuzzy, add_gaussian, corner_distances
from cpu_fallback.tree_search import STACK

if TYPE_CHECKING:
    from cpu_fallback.tree import CpuTree

_CUTOFF, _GAUSSIAN, _FUZZY, _LIST = range(4)
_PROFILES = {"cutoff": _CUTOFF, "gaussian": _GAUSSIAN, "fuzzy": _FUZZY}
_GRAIN = 512
_MOST_LEAF_COLUMNS = 1 << 26  # read in one call, which then returns so that Ctrl-C is heard


def radius_sum(
    tree: CpuTree, own: np.ndarray, weights: np.ndarray, bound: float, profile: str, radius: float
) -> np.ndarray:
    """For each position in `own`, sum weight times profile over the other points in bound."""
    sums = np.empty(len(own))
    inverse = 1 / radius if radius else 0.0
    scale = -inverse * inverse if profile == "gaussian" else -inverse
    unused = (np.empty(0, np.int64), np.empty(0, np.int32))
    _run(tree, own, float(bound), _PROFILES[profile], float(scale), weights, sums, *unused)
    return sums


def within(
    tree: CpuTree, own: np.ndarray, bound: float, offsets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """List the squared distances and positions of the other points in bound."""
    squared, positions = np.empty(offsets[-1]), np.empty(offsets[-1], np.int32)
    _run(tree, own, float(bound), _LIST, 0.0, np.empty(0), squared, offsets, positions)
    return squared, positions


def _run(tree: CpuTree, own: np.ndarray, *job: Any) -> None:
    totals = np.zeros(tree.first_leaf)  # each inner node's weight, once a query has needed it
    job = (tree.leaves, tree.boxes, tree.first_leaf, totals, own, *job)
    step = max(_GRAIN, min(len(own) // 16, 64 * _GRAIN))
    left = [(start, min(start + step, len(own))) for start in range(0, len(own), step)]
    while left:
        reached = tree.pool.map(lambda ends: _visit(ends[0], ends[1], *job), left)
        left = [(at, stop) for at, (_, stop) in zip(reached, left, strict=True) if at < stop]


@helper
def _node_weight(node: int, first_leaf: int, weights: np.ndarray, totals: np.ndarray) -> float:
    """Threads that race to fill in a total store the same value."""
    if totals[node] == 0.0:
        leaf, width = node, LANES
        while leaf < first_leaf:
            leaf, width = leaf * LANES + 1, width * LANES
        start, total = (leaf - first_leaf) * LANES, 0.0
        for j in range(start, min(start + width, len(weights))):
            total += weights[j]
        totals[node] = total
    return totals[node]


@jit
def _visit(
    start: int,
    stop: int,
    leaves: np.ndarray,
    boxes: np.ndarray,
    first_leaf: int,
    totals: np.ndarray,
    own: np.ndarray,
    bound: float,
    task: int,
    scale: float,
    weights: np.ndarray,
    out: np.ndarray,
    offsets: np.ndarray,
    positions: np.ndarray,
) -> int:
    """Answer the queries from `start` on, and return the first that is left for another call."""
    d, last = leaves.shape[1], np.nextafter(bound, -1.0)
    query, apart, sums = np.empty(d), np.empty(LANES), np.empty(LANES)
    waiting = np.empty(STACK, np.int64)
    n_full = len(weights) // LANES
    tail = np.zeros(LANES)  # the last leaf's weights, padded for a whole vector load
    for j in range(n_full * LANES, len(weights)):
        tail[j - n_full * LANES] = weights[j]

    work = 0
    for i in range(start, stop):
        if work > _MOST_LEAF_COLUMNS:
            return i
        home, seat = own[i] // LANES, own[i] % LANES
        for column in range(d):
            query[column] = leaves[home, column, seat]
        for lane in range(LANES):
            sums[lane] = 0.0
        total, end = 0.0, offsets[i] if task == _LIST else 0
        waiting[0], depth = 0, 1
        while depth:
            depth -= 1
            node = waiting[depth]
            child = node * LANES + 1
            near = box_distances(boxes, node, query, d, last, apart, 0)
            if child < first_leaf:
                whole = 0
                if task == _CUTOFF:
                    whole = corner_distances(boxes, node, query, d, last, apart, 0)
                    if whole:  # a box around the query may hold the point itself
                        whole &= ~box_distances(boxes, node, query, d, 0.0, apart, 0)
                while near:
                    lane = lowest_bit(near)
                    near &= near - 1
                    if whole >> lane & 1:
                        total += _node_weight(child + lane, first_leaf, weights, totals)
                    else:
                        waiting[depth] = child + lane
                        depth += 1
                continue

            while near:
                leaf = child - first_leaf + lowest_bit(near)
                near &= near - 1
                work += d + 2
                inside = leaf_distances(leaves, leaf, query, d, last, apart, 0)
                if leaf == home:
                    inside &= ~(1 << seat)
                    apart[seat] = np.nan
                if task == _LIST:
                    while inside:
                        lane = lowest_bit(inside)
                        inside &= inside - 1
                        out[end], positions[end] = apart[lane], leaf * LANES + lane
                        end += 1
                elif leaf == n_full:
                    _add(task, apart, last, scale, tail, 0, sums)
                else:
                    _add(task, apart, last, scale, weights, leaf * LANES, sums)
        if task != _LIST:
            for lane in range(LANES):
                total += sums[lane]
            out[i] = total
    return stop


@helper
def _add(
    task: int,
    apart: np.ndarray,
    last: float,
    scale: float,
    weights: np.ndarray,
    offset: int,
    sums: np.ndarray,
) -> None:
    if task == _CUTOFF:
        add_cutoff(apart, last, scale, weights, offset, sums)
    elif task == _GAUSSIAN:
        add_gaussian(apart, last, scale, weights, offset, sums)
    else:
        add_fuzzy(apart, last, scale, weights, offset, sums)
