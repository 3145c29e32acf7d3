"""Exact nearest points in many dimensions: a float32 matrix product rules out nearly all pairs.

With q and p centred on a point of the block, |q - p|² = |q|² + |p|² - 2 q·p. Rounding to float32
and summing d products for each term moves that by less than (d + 8) · 2^-23 · (|q|² + |p|²), in
any order of summation. Only a pair that this margin cannot rule out gets its exact distance.
"""

import math
from functools import partial
from typing import Any

import numpy as np

from cpu_fallback.distances import four_distances, insert_point
from cpu_fallback.jit import helper, jit
from cpu_fallback.lanes import LANES, keep_larger, lowest_bit, not_below
from cpu_fallback.products import ROWS, multiply
from cpu_fallback.selection import select
from cpu_fallback.tree_search import suits

_UNDERFLOW = 1e-30  # more than float32 can lose to subnormal values, on a block scaled to about 1
_OVERFLOW = 1e34  # a row with a larger squared norm may overflow its products
_CACHED_PRODUCTS, _FEWEST_ROWS = 1 << 18, 256
_MOST_NARROW_COLUMNS, _NARROW_ROWS = 48, 256 * ROWS
_NO_ROWS = np.empty(0, np.int32)
_WAITING_PAIRS = 256
_SPARE_GROUPS = 8


def scan(search: Any, rows: np.ndarray, block: np.ndarray, start: int) -> None:
    """Offer the points `start:start + len(block)` to the queries `rows` of a search."""
    size, d = block.shape
    width, margin = -(-size // LANES) * LANES, (d + 8) * 2.0**-23
    centre, scale = block[size // 2], 2.0 ** -math.frexp(_reach(block))[1]
    points, halves = np.empty((width, d), np.float32), np.empty((2, width), np.float32)
    _centre(block, _NO_ROWS, centre, scale, points, halves[0])
    # With the first row, q·p - |p|²/2 errs to the high side, and with the second to the low.
    np.multiply(halves[0], (1 + 4 * margin) / 2, out=halves[1])
    halves[0] *= (1 - margin) / 2
    halves[1, size:] = np.inf

    if is_narrow := d <= _MOST_NARROW_COLUMNS:
        leaves = points.reshape(-1, LANES, d).transpose(0, 2, 1).copy()
        step, height = _NARROW_ROWS, ROWS
    else:
        leaves = np.empty((0, d, LANES), np.float32)
        step = height = min(len(rows), max(_FEWEST_ROWS, _CACHED_PRODUCTS // width)) or 1
    products = np.empty((height, width), np.float32)
    for first in range(0, len(rows), step):
        part = rows[first : first + step]
        count = -(-len(part) // ROWS) * ROWS if is_narrow else len(part)
        queries, norms = np.empty((count, d), np.float32), np.empty(count, np.float32)
        _centre(search.queries, part, centre, scale, queries, norms)
        if not is_narrow:
            np.matmul(queries, points.T, out=products[:count])
        rounded = (queries, leaves, products, norms, halves, margin, scale * scale)
        _offer(part, *rounded, block, start, *search)


@jit
def _reach(block: np.ndarray) -> float:
    """Return how far a few of the points are from the middle one, in any column."""
    reach = 0.0
    for row in range(0, len(block), len(block) // 4 + 1):
        for column in range(block.shape[1]):
            reach = max(reach, abs(np.float64(block[row, column]) - block[len(block) // 2, column]))
    return reach


@jit
def _centre(
    values: np.ndarray,
    rows: np.ndarray,
    centre: np.ndarray,
    scale: float,
    centred: np.ndarray,
    norms: np.ndarray,
) -> None:
    """Fill in `(values[rows] - centre) * scale` and its squared norms; no rows means all.

    The last row repeats to fill `centred`.
    """
    for i in range(len(centred)):
        row = np.uint32(rows[min(i, len(rows) - 1)] if len(rows) else min(i, len(values) - 1))
        for column in range(np.uint64(values.shape[1])):
            centred[i, column] = (values[row, column] - centre[column]) * scale
        norms[i] = _squared_norm(centred[i])
        if not norms[i] < _OVERFLOW:
            # A norm of NaN passes every test of a bound, so each of the row's pairs is measured.
            norms[i] = np.nan
            for column in range(values.shape[1]):
                centred[i, column] = 0


@partial(helper, fastmath={"reassoc"})  # the margin allows any order of summation
def _squared_norm(row: np.ndarray) -> np.float32:
    total = np.float32(0)
    for column in range(np.uint64(len(row))):
        total += row[column] * row[column]
    return total


@helper
def _floor(norm: float, margin: float, worst: float) -> np.float32:
    """Return the least q·p - |p|²/2 of a point that may be within `worst`."""
    return np.float32((norm * (1 - margin) - worst - _UNDERFLOW) / 2)


@jit
def _offer(
    rows: np.ndarray,
    centred: np.ndarray,
    leaves: np.ndarray,
    products: np.ndarray,
    norms: np.ndarray,
    halves: np.ndarray,
    margin: float,
    scale: float,
    block: np.ndarray,
    start: int,
    queries: np.ndarray,
    own: np.ndarray,
    ties: np.ndarray,
    keys: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    squared: np.ndarray,
    positions: np.ndarray,
) -> None:
    """Measure the pairs that the products do not rule out. With `leaves`, find those first."""
    k, width, filtered = squared.shape[1], products.shape[1], len(keys) > 0
    n_groups = -(-(2 * k + _SPARE_GROUPS) // LANES) * LANES
    tops = np.empty(n_groups, np.float32)
    # Pairs of (query, point) wait here, because four distances at once cost little more than one.
    pairs, n_pairs = np.empty((2, _WAITING_PAIRS + width + 4), np.int32), 0
    terms, exact = np.empty((4, block.shape[1])), np.empty(pairs.shape[1])
    for row in range(len(rows)):
        line = row % ROWS if len(leaves) else row
        if line == 0:
            multiply(centred, row, leaves, products)
        i, norm, end = rows[row], norms[row], n_pairs
        worst, itself = squared[i, k - 1] * scale, own[i] - start
        floor, first = _floor(norm, margin, worst), 0
        most = n_groups if worst < np.inf else -1  # candidates, before a higher floor is sought
        while first < width:
            if end - n_pairs > most and width > n_groups:
                scores = products[line]
                if 0 <= itself < width:
                    scores[itself] = -np.inf
                for j in range(np.uint64(len(block) * filtered)):
                    suited = suits(keys[np.uint64(start) + j], low[i], high[i])
                    scores[j] = scores[j] if suited else -np.inf
                top = _kth_top(scores, halves, tops, k)
                ceiling = norm * (1 + 4 * margin) - 2.0 * top + _UNDERFLOW
                floor = _floor(norm, margin, ceiling if ceiling < worst else worst)
                first, end, most = 0, n_pairs, width
            mask = not_below(products, line * width + first, halves, first, floor)
            while not mask and first + LANES < width:
                first += LANES
                mask = not_below(products, line * width + first, halves, first, floor)
            while mask:
                j = first + lowest_bit(mask)
                mask &= mask - 1
                pairs[0, end], pairs[1, end] = i, j
                if j < len(block) and j != itself:
                    end += not filtered or suits(keys[start + j], low[i], high[i])
            first += LANES
        n_pairs = end
        if n_pairs >= _WAITING_PAIRS or row == len(rows) - 1:
            _measure(queries, block, start, pairs, n_pairs, terms, exact, ties, squared, positions)
            n_pairs = 0


@helper
def _kth_top(products: np.ndarray, halves: np.ndarray, tops: np.ndarray, k: int) -> float:
    """Return a value that k low estimates reach: the k-th largest among the best of each group."""
    for group in range(len(tops)):
        tops[group] = -np.inf
    group = 0
    for first in range(0, len(products), LANES):
        keep_larger(products, first, halves, len(products) + first, tops, group)
        group = group + LANES if group + LANES < len(tops) else 0
    return select(tops, 0, len(tops) - k, len(tops))[0]


@jit
def rerank(
    start: int,
    stop: int,
    queries: np.ndarray,
    points: np.ndarray,
    shortlist: np.ndarray,
    ties: np.ndarray,
    squared: np.ndarray,
    positions: np.ndarray,
) -> None:
    """Offer the queries `start:stop` the points in their rows of a shortlist."""
    pairs, n_pairs = np.empty((2, _WAITING_PAIRS + shortlist.shape[1] + 4), np.int32), 0
    terms, exact = np.empty((4, points.shape[1])), np.empty(pairs.shape[1])
    for i in range(start, stop):
        for point in shortlist[i]:
            pairs[0, n_pairs], pairs[1, n_pairs] = i, point
            n_pairs += point >= 0
        if n_pairs >= _WAITING_PAIRS or i == stop - 1:
            _measure(queries, points, 0, pairs, n_pairs, terms, exact, ties, squared, positions)
            n_pairs = 0


@helper
def _measure(
    queries: np.ndarray,
    block: np.ndarray,
    start: int,
    pairs: np.ndarray,
    n_pairs: int,
    terms: np.ndarray,
    exact: np.ndarray,
    ties: np.ndarray,
    squared: np.ndarray,
    positions: np.ndarray,
) -> None:
    """Offer each pair's point to its query, at its exact distance."""
    for place in range(n_pairs, n_pairs + 3):
        pairs[0, place] = pairs[1, place] = 0
    for place in range(0, n_pairs, 4):
        four_distances(queries, block, pairs, place, terms, exact)
    for place in range(n_pairs):
        query, point = pairs[0, place], start + pairs[1, place]
        insert_point(squared, positions, query, squared.shape[1], ties, exact[place], point)
