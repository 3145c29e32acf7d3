"""Exact nearest points in many dimensions: a float32 matrix product rules out nearly all pairs.

With q and p centred on a point of the block, |q - p|² = |q|² + |p|² - 2 q·p. Rounding to float32
and summing d products moves that by less than (d + 8) · 2^-23 · (|q|² + |p|²), in any order of
summation. Only a pair that this margin cannot rule out has its exact distance computed.
"""

import math
from typing import Any

import numpy as np

from cpu_fallback.distances import squared_distance
from cpu_fallback.jit import helper, jit
from cpu_fallback.lanes import LANES, LIST_STEP, insert_sorted, lowest_bit, not_below
from cpu_fallback.tree_search import suits

_UNDERFLOW = 1e-30  # more than float32 can lose to subnormal values, on a block scaled to about 1
_OVERFLOW = 1e34  # a row with a larger squared norm may overflow its products
_CACHED_PRODUCTS = 1 << 18


def scan(search: Any, rows: np.ndarray, block: np.ndarray, start: int) -> None:
    """Offer the points `start:start + len(block)` to the queries `rows` of a search."""
    size, d = block.shape
    width = -(-size // LANES) * LANES
    centre = block[size // 2].astype(np.float64)
    scale = 2.0 ** -math.frexp(np.abs(block[:: size // 4 + 1] - centre).max())[1]
    points, point_norms = np.zeros((width, d), np.float32), np.zeros(width)
    _centre(block, np.arange(size, dtype=np.int32), centre, scale, points, point_norms)
    margin = (d + 8) * 2.0**-23
    halves = (point_norms * ((1 - margin) / 2)).astype(np.float32)

    step = min(len(rows), max(256, _CACHED_PRODUCTS // width))
    queries, norms = np.empty((step, d), np.float32), np.empty(step)
    products = np.empty((step, width), np.float32)
    for first in range(0, len(rows), max(step, 1)):
        part = rows[first : first + step]
        _centre(search.queries, part, centre, scale, queries, norms)
        np.matmul(queries[: len(part)], points.T, out=products[: len(part)])
        _offer(part, products, norms, halves, margin, scale * scale, block, start, *search)


@jit
def _centre(
    values: np.ndarray,
    rows: np.ndarray,
    centre: np.ndarray,
    scale: float,
    centred: np.ndarray,
    norms: np.ndarray,
) -> None:
    """Write the rows less the centre, scaled, and their squared norms; zeros for a huge row."""
    d = values.shape[1]
    for i in range(len(rows)):
        source, target = values[rows[i]], centred[i]
        for column in range(d):
            target[column] = (source[column] - centre[column]) * scale
        a = b = c = e = 0.0  # four sums, so that the additions overlap
        for column in range(0, d - 3, 4):
            a += np.float64(target[column]) ** 2
            b += np.float64(target[column + 1]) ** 2
            c += np.float64(target[column + 2]) ** 2
            e += np.float64(target[column + 3]) ** 2
        for column in range(d - d % 4, d):
            a += np.float64(target[column]) ** 2
        norms[i] = a + b + c + e
        if norms[i] > _OVERFLOW:
            norms[i] = np.nan  # passes every test of a bound, so each pair is computed exactly
            for column in range(d):
                target[column] = 0.0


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
    ceilings, tags = np.empty(n_steps * LIST_STEP), np.zeros(n_steps * LIST_STEP, np.int64)
    shortlist = np.empty(width, np.int64)
    for row in range(len(rows)):
        i, norm, count = rows[row], norms[row], 0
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
                if count == 0:
                    for slot in range(len(ceilings)):
                        ceilings[slot] = squared[i, min(slot, k - 1)] * scale
                shortlist[count] = j
                count += 1
                ceiling = (norm + 2.0 * halves[j]) * (1 + 3 * margin) - 2.0 * products[row, j]
                insert_sorted(ceilings, tags, n_steps, ceiling + _UNDERFLOW, 0)
                floor = _floor(norm, margin, ceilings[k - 1])
        for place in range(count):
            j = shortlist[place]
            if products[row, j] - halves[j] < floor:
                continue
            apart, slot = squared_distance(queries, i, block, j), k
            while slot > 0 and (
                apart < squared[i, slot - 1]
                or (
                    apart == squared[i, slot - 1]
                    and positions[i, slot - 1] >= 0
                    and ties[start + j] < ties[positions[i, slot - 1]]
                )
            ):
                slot -= 1
                if slot < k - 1:
                    squared[i, slot + 1] = squared[i, slot]
                    positions[i, slot + 1] = positions[i, slot]
            if slot < k:
                squared[i, slot], positions[i, slot] = apart, start + j
