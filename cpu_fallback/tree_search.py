"""The nearest points in a tree: from a query's own leaf outwards, nearest boxes first."""

import numpy as np

from cpu_fallback.jit import helper, jit
from cpu_fallback.lanes import (
    LANES,
    LIST_STEP,
    box_distances,
    insert_sorted,
    leaf_distances,
    lowest_bit,
)

STACK = 9 * LANES  # 2^31 points make 7 levels of inner nodes


@helper
def suits(key: int, low: int, high: int) -> bool:
    """Say whether a query that shuns `low..high` may take a point with this key."""
    return key >= 0 and (key < low or key > high)


@helper
def home_leaf(
    boxes: np.ndarray, first_leaf: int, position: int, query: np.ndarray, apart: np.ndarray
) -> int:
    """Return a point's leaf, or for position -1 the leaf that the nearest boxes lead to."""
    node = first_leaf + position // LANES if position >= 0 else 0
    while node < first_leaf:
        box_distances(boxes, node, query, len(query), 0.0, apart, 0)
        nearest, least = 0, apart[0]
        for lane in range(1, LANES):
            nearer = apart[lane] < least
            nearest, least = (lane, apart[lane]) if nearer else (nearest, least)
        node = node * LANES + 1 + nearest
    return node


@helper
def push(
    nodes: np.ndarray, distances: np.ndarray, floor: int, depth: int, node: int, apart: float
) -> int:
    """Stack a node under the nearer ones above `floor`, and return the new depth."""
    slot = depth
    while slot > floor and distances[slot - 1] < apart:
        nodes[slot], distances[slot] = nodes[slot - 1], distances[slot - 1]
        slot -= 1
    nodes[slot], distances[slot] = node, apart
    return depth + 1


@jit
def search_range(
    start: int,
    stop: int,
    leaves: np.ndarray,
    boxes: np.ndarray,
    key_ranges: np.ndarray,
    first_leaf: int,
    queries: np.ndarray,
    own: np.ndarray,
    ties: np.ndarray,
    keys: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    squared: np.ndarray,
    positions: np.ndarray,
) -> None:
    """Answer those of the queries `start:stop` of a search that have no point yet."""
    d, k, filtered = leaves.shape[1], squared.shape[1], len(keys) > 0
    n_steps = (k + LIST_STEP - 1) // LIST_STEP
    query, apart = np.empty(d), np.empty(LANES)
    best, waiting_apart = np.empty(n_steps * LIST_STEP), np.empty(STACK)
    # A tag is the tie-breaker above the position, so one comparison orders equal distances.
    tags, waiting = np.empty(n_steps * LIST_STEP, np.int64), np.empty(STACK, np.int64)
    for i in range(start, stop):
        if positions[i, 0] >= 0:
            continue
        for column in range(d):
            query[column] = queries[i, column]
        worst = squared[i, k - 1]
        for slot in range(len(best)):
            best[slot], tags[slot] = worst, -1
        itself = own[i]
        top = home_leaf(boxes, first_leaf, itself, query, apart)
        node, depth, lanes = top, 0, -1
        while True:
            if node >= first_leaf:
                mask = leaf_distances(leaves, node - first_leaf, query, d, worst, apart, 0)
                while mask:
                    lane = lowest_bit(mask)
                    mask &= mask - 1
                    j = (node - first_leaf) * LANES + lane
                    if j != itself and (not filtered or suits(keys[j], low[i], high[i])):
                        insert_sorted(best, tags, n_steps, apart[lane], np.int64(ties[j]) << 32 | j)
                worst = best[k - 1]
            else:
                mask = box_distances(boxes, node, query, d, worst, apart, 0) & lanes
                # Sorting the leaves costs more than it saves, once there is a bound.
                in_order = node * LANES + 1 < first_leaf or worst == np.inf
                floor = depth if in_order else STACK
                while mask:
                    lane = lowest_bit(mask)
                    mask &= mask - 1
                    if filtered and not (
                        key_ranges[node, 0, 0, lane] < low[i]
                        or key_ranges[node, 0, 1, lane] > high[i]
                    ):
                        continue
                    child = node * LANES + 1 + lane
                    depth = push(waiting, waiting_apart, floor, depth, child, apart[lane])
            while depth > 0 and waiting_apart[depth - 1] > worst:
                depth -= 1
            if depth > 0:
                depth -= 1
                node, lanes = waiting[depth], -1
            elif top > 0:  # all under `top` is done: go on with its siblings
                lanes = ~(1 << (top - 1) % LANES)
                node = top = (top - 1) // LANES
            else:
                break
        for slot in range(k):
            squared[i, slot], positions[i, slot] = best[slot], np.int32(tags[slot])
