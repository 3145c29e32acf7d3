"""The nearest points in a tree for 16 close queries at once, with no branch for each point.

The queries share one walk, and keep lists of codes (see `batch_lanes`) with a few spare slots. A
query whose spare slots show that no point was lost to a tie gets its exact distances. The others
are left for `tree_search`.
"""

import math

import numpy as np

from cpu_fallback.batch_lanes import (
    MERGED,
    NO_CODE,
    TAGS,
    box_in_reach,
    code_point,
    merge_codes,
)
from cpu_fallback.distances import insert_point
from cpu_fallback.jit import helper, jit
from cpu_fallback.lanes import LANES, box_distances, lowest_bit
from cpu_fallback.tree_search import STACK, home_leaf, push

_SPARE_SLOTS = 3
_MOST_LEAVES = (TAGS + 1) // LANES
_WIDEST = 1.5  # half a batch's diagonal, over that of its leaf
_SLACK = 1 + 1e-5  # for rounding to float32, and in the triangle inequality


@jit
def search_batches(
    start: int,
    stop: int,
    columns: tuple[int, ...],
    flat: np.ndarray,
    boxes: np.ndarray,
    first_leaf: int,
    queries: np.ndarray,
    own: np.ndarray,
    ties: np.ndarray,
    squared: np.ndarray,
    positions: np.ndarray,
) -> int:
    """Answer most of the queries in the batches `start:stop`; return how many are left.

    `flat` is the leaves. `columns` has an entry for each column, so the compiler knows how many.
    """
    d, k, n_left = len(columns), squared.shape[1], 0
    batch, centre, apart = np.empty((d, LANES)), np.empty(d), np.empty(LANES)
    lists = np.empty((k + 1 + _SPARE_SLOTS, LANES), np.uint32)  # a query may meet itself
    codes = np.empty((LANES + MERGED, LANES), np.uint32)
    waiting, waiting_apart = np.empty(STACK, np.int64), np.empty(STACK)
    visited = np.empty(_MOST_LEAVES, np.int64)
    for first in range(start * LANES, min(stop * LANES, len(own)), LANES):
        count = min(LANES, len(own) - first)
        spread = _load(queries, first, count, batch, centre)
        scale = 1 / (spread * spread) if spread > 1e-150 else 1.0
        node = top = home_leaf(boxes, first_leaf, own[first], centre, apart)
        if spread > _WIDEST * _diagonal(boxes, node):  # the queries would share few leaves
            n_left += count
            continue
        for slot in range(len(lists)):
            for lane in range(LANES):
                lists[slot, lane] = NO_CODE
        depth, lanes, n_visited = 0, -1, 0
        while True:
            parent, seat = (node - 1) // LANES, (node - 1) % LANES
            if node == top or box_in_reach(
                batch, d, scale, lists, k, boxes, parent * d * 2 * LANES + seat
            ):
                if node < first_leaf:
                    reach = (math.sqrt(_worst(lists, k) / scale) + spread) * _SLACK
                    mask = box_distances(boxes, node, centre, d, reach * reach, apart, 0) & lanes
                    floor = depth
                    while mask:
                        lane = lowest_bit(mask)
                        mask &= mask - 1
                        child = node * LANES + 1 + lane
                        depth = push(waiting, waiting_apart, floor, depth, child, apart[lane])
                elif n_visited < _MOST_LEAVES:
                    visited[n_visited] = node - first_leaf
                    _meet(batch, d, scale, lists, k, flat, node - first_leaf, n_visited, codes)
                    n_visited += 1
                else:
                    n_left, count = n_left + count, 0
                    break
            if depth > 0:
                depth -= 1
                node, lanes = waiting[depth], -1
            elif top > 0:
                lanes = ~(1 << (top - 1) % LANES)
                node = top = (top - 1) // LANES
            else:
                break

        for seat in range(count):
            if lists[len(lists) - 1, seat] <= lists[k, seat] | TAGS:
                n_left += 1
            else:
                i, found = first + seat, (ties, squared, positions)
                _decode(batch, d, lists, np.uint64(seat), flat, visited, i, own[i], *found)
    return n_left


@helper
def _load(
    queries: np.ndarray, first: int, count: int, batch: np.ndarray, centre: np.ndarray
) -> float:
    """Copy some queries into the lanes, and return how far they can be from their centre."""
    total = 0.0
    for column in range(len(centre)):
        least = most = queries[first, column]
        for lane in range(LANES):
            batch[column, lane] = value = queries[first + min(lane, count - 1), column]
            least, most = min(least, value), max(most, value)
        centre[column] = middle = (least + most) / 2
        total += max(most - middle, middle - least) ** 2
    return math.sqrt(total)


@helper
def _diagonal(boxes: np.ndarray, node: int) -> float:
    parent, seat, total = (node - 1) // LANES, (node - 1) % LANES, 0.0
    for column in range(boxes.shape[1]):
        total += (boxes[parent, column, 1, seat] - boxes[parent, column, 0, seat]) ** 2
    return math.sqrt(total)


@helper
def _worst(lists: np.ndarray, k: int) -> float:
    """Bound the scaled squared distance of any point that a list may still take."""
    code = 0
    for lane in range(LANES):
        code = max(code, lists[k, lane])
    return np.float64(np.uint32(min((code | TAGS) + 1, NO_CODE - TAGS)).view(np.float32))


@helper
def _meet(
    batch: np.ndarray,
    d: int,
    scale: float,
    lists: np.ndarray,
    k: int,
    leaves: np.ndarray,
    leaf: int,
    visit: int,
    codes: np.ndarray,
) -> None:
    """Offer the points of a leaf to all the lists."""
    count = 0
    for seat in range(LANES):
        offset, tag = leaf * d * LANES + seat, visit * LANES + seat
        count += code_point(batch, d, scale, lists, k, leaves, offset, tag, codes, count)
    for row in range(count, count + MERGED - 1):
        for lane in range(LANES):
            codes[np.uint64(row), lane] = NO_CODE
    for row in range(0, count, MERGED):
        merge_codes(lists, len(lists), codes, row)


@helper
def _decode(
    batch: np.ndarray,
    d: int,
    lists: np.ndarray,
    lane: np.uint64,
    leaves: np.ndarray,
    visited: np.ndarray,
    query: int,
    itself: int,
    ties: np.ndarray,
    squared: np.ndarray,
    positions: np.ndarray,
) -> None:
    """Measure the points in one lane's list, which are in order but for ties, into its row."""
    row, k = np.uint64(query), squared.shape[1]
    limit, bound, last, filled = np.int64(lists[k, lane]) | TAGS, squared[row, k - 1], -1.0, 0
    for slot in range(np.uint64(len(lists))):
        code = np.int64(lists[slot, lane])
        if code > limit:
            break
        leaf, seat, total = visited[np.uint64((code & TAGS) // LANES)], code & (LANES - 1), 0.0
        for column in range(d):
            gap = leaves[np.uint64((leaf * d + column) * LANES + seat)] - batch[column, lane]
            total += gap * gap
        point = leaf * LANES + seat
        if point == itself:
            continue
        if (last < total) & (total < bound) & (filled < k):
            squared[row, np.uint64(filled)], positions[row, np.uint64(filled)] = total, point
        else:
            insert_point(squared, positions, query, min(filled + 1, k), ties, total, point)
        last, filled = max(last, total), filled + 1
