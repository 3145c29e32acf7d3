"""Exact nearest points in many dimensions: a float32 matrix product rules out nearly all pairs.

With q and p centred on a point of the block, |q - p|² = |q|² + |p|² - 2 q·p. Rounding to float32
and summing d products for each term moves that by less than (d + 8) · 2^-23 · (|q|² + |p|²), in
any order of summation. Only a pair that this margin cannot rule out gets its exact distance.
"""

import math
from typing import Any

import numpy as np

from cpu_fallback.distances import four_distances
from cpu_fallback.jit import helper, jit
from cpu_fallback.lanes import LANES, LIST_STEP, insert_sorted, lowest_bit, not_below
from cpu_fallback.tree_search import suits

_UNDERFLOW = 1e-30  # more than float32 can lose to subnormal values, on a block scaled to about 1
_OVERFLOW = 1e34  # a row with a larger squared norm may overflow its products
_CACHED_PRODUCTS = 1 << 18
_WAITING_PAIRS = 256


def scan(search: Any, rows: np.ndarray, block: np.ndarray, start: int) -> None:
    """Offer the points `start:start + len(block)` to the queries `rows` of a search."""
    size, d = block.shape
    width = -(-size // LANES) * LANES
    centre = block[size // 2]
    scale = 2.0 ** -math.frexp(np.abs(block[:: size // 4 + 1] - centre.astype(float)).max())[1]
    margin = (d + 8) * 2.0**-23
    padded = np.minimum(np.arange(width, dtype=np.int32), size - 1)
    points, point_norms = _centred(block, padded, centre, scale)
    halves = point_norms * np.float32((1 - margin) / 2)

    step = max(256, _CACHED_PRODUCTS // width)
    products = np.empty((min(step, len(rows)), width), np.float32)
    for first in range(0, len(rows), step):
        part = rows[first : first + step]
        queries, norms = _centred(search.queries, part, centre, scale)
        np.matmul(queries, points.T, out=products[: len(part)])
        _offer(part, products, norms, halves, margin, scale * scale, block, start, *search)


def _centred(
    values: np.ndarray, rows: np.ndarray, centre: np.ndarray, scale: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return `(values[rows] - centre) * scale` in float32, and its squared norms."""
    centred = np.empty((len(rows), values.shape[1]), np.float32)
    _centre(values, rows, centre, scale, centred)
    norms = np.einsum("ij,ij->i", centred, centred)
    if not norms.max() < _OVERFLOW:
        # A norm of NaN passes every test of a bound, so each of the row's pairs is measured.
        huge = ~(norms < _OVERFLOW)
        centred[huge], norms[huge] = 0, np.nan
    return centred, norms


@jit
def _centre(
    values: np.ndarray, rows: np.ndarray, centre: np.ndarray, scale: float, centred: np.ndarray
) -> None:
    for i in range(len(rows)):
        row = np.uint32(rows[i])
        for column in range(np.uint64(values.shape[1])):
            centred[i, column] = (values[row, column] - centre[column]) * scale


@helper
def _floor(norm: float, margin: float, worst: float) -> np.float32:
    """Return the least q·p - |p|²/2 of a point that may be within `worst`."""
    return np.float32((norm * (1 - margin) - worst - _UNDERFLOW) / 2)


@jit
def _offer(
    rows: np.ndarray,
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
    k, width, filtered = squared.shape[1], products.shape[1], len(keys) > 0
    n_steps = (k + LIST_STEP - 1) // LIST_STEP
    ceilings, tags = np.empty(n_steps * LIST_STEP), np.empty(n_steps * LIST_STEP, np.int64)
    # Pairs of (query, point) wait here, because four distances at once cost little more than one.
    pairs, n_pairs = np.empty((2, _WAITING_PAIRS + width + 4), np.int32), 0
    terms, exact = np.empty((4, block.shape[1])), np.empty(pairs.shape[1])
    for row in range(len(rows)):
        i, norm, end = rows[row], norms[row], n_pairs
        floor = _floor(norm, margin, squared[i, k - 1] * scale)
        # The k least upper bounds so far raise the floor with no exact distance.
        for first in range(0, width, LANES):
            mask = not_below(products, row * width + first, halves, first, floor)
            while mask:
                j = first + lowest_bit(mask)
                mask &= mask - 1
                if j >= len(block) or start + j == own[i]:
                    continue
                if filtered and not suits(keys[start + j], low[i], high[i]):
                    continue
                if end == n_pairs:
                    for slot in range(len(ceilings)):
                        ceilings[slot], tags[slot] = squared[i, min(slot, k - 1)] * scale, 0
                pairs[1, end] = j
                end += 1
                ceiling = (norm + 2.0 * halves[j]) * (1 + 3 * margin) - 2.0 * products[row, j]
                insert_sorted(ceilings, tags, n_steps, ceiling + _UNDERFLOW, 0)
                floor = _floor(norm, margin, ceilings[k - 1])
        for place in range(n_pairs, end):
            j = pairs[1, place]
            pairs[0, n_pairs], pairs[1, n_pairs] = i, j
            n_pairs += not products[row, j] - halves[j] < floor
        if n_pairs >= _WAITING_PAIRS or row == len(rows) - 1:
            for place in range(n_pairs, n_pairs + 3):
                pairs[0, place] = pairs[1, place] = 0
            for place in range(0, n_pairs, 4):
                four_distances(queries, block, pairs, place, terms, exact)
            for place in range(n_pairs):
                query, point = pairs[0, place], start + pairs[1, place]
                _insert(squared[query], positions[query], ties, exact[place], point)
            n_pairs = 0


@helper
def _insert(
    squared: np.ndarray, positions: np.ndarray, ties: np.ndarray, apart: float, point: int
) -> None:
    slot = k = len(squared)
    while slot > 0 and apart <= squared[slot - 1]:
        other = positions[slot - 1]
        if apart == squared[slot - 1] and (other < 0 or ties[other] < ties[point]):
            break
        if slot < k:
            squared[slot], positions[slot] = squared[slot - 1], other
        slot -= 1
    if slot < k:
        squared[slot], positions[slot] = apart, point
