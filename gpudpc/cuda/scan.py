"""Exact nearest points in many dimensions, with half-precision products to rule out most pairs.

1. Queries and points are centred, scaled and rounded to half precision. Their squared norms go
   into extra columns, so one matrix product gives *scores*: the squared distances of the rounded
   rows. The cancellation thus happens in the float32 accumulator, and a score takes 2 bytes.
2. One pass over the scores finds each query's least in every *chunk* of the points.
3. These give each query a limit on the score of a point that may enter its row.
4. Points within the limit get exact distances, chunk by chunk in parallel, and enter the rows.

`kernels/scan_bounds.cuh` derives the limits. A poor centre or scale costs time, never exactness,
and nothing here waits for the device.
"""

import math

import cupy
import numpy as np

from gpudpc.backend.core import Array, Search
from gpudpc.cuda.launcher import launch

_NORM_COLUMNS = 6
_CHUNKS = 256  # many more than k, so that a query's neighbours seldom share one
_SHORTEST_CHUNK = 16  # keeps the 22 bytes for each chunk and query below the scores' own
_DISALLOW_REDUCED_PRECISION_REDUCTION = 16  # a cublasMath_t flag that CuPy does not name


def scan(search: Search, rows: Array, block: Array, start: int) -> None:
    """Offer the points `start:start + len(block)` to the queries `rows` of a search."""
    queries, own, ties, keys, low, high, squared, positions = search
    m, (size, d), k = len(rows), block.shape, squared.shape[1]
    if not (m and size and k):
        return
    m8, width = _round_up(m), _round_up(d + _NORM_COLUMNS)
    # A power of two that keeps every squared norm within the 2^29 that its pieces can hold.
    clamp = 2.0 ** min(10, math.floor((29 - math.log2(d)) / 2))

    centre, exponent = cupy.empty(d), cupy.empty(1, np.int32)
    packed, norms = cupy.empty((m8 + size, width), np.int16), cupy.empty(m8)
    launch("scan.find_centre", d, queries, rows, m, d, centre, exponent)
    launch("scan.find_exponent", 32, queries, rows, m, block, size, d, centre, exponent)
    sides = (queries, rows, m, m8, block, size, d, width)
    launch("scan.pack", packed.size, *sides, centre, exponent, clamp, packed)
    launch("scan.append_norms", len(packed), m8, size, d, width, packed, norms)
    scores = half_products(packed[m8:], packed[:m8])

    n_chunks = min(size, max(2 * k + 2, min(size // _SHORTEST_CHUNK, max(_CHUNKS, 8 * k))))
    filtered = len(keys) > 0
    least, limits = cupy.empty((n_chunks, m8), np.int16), cupy.empty(m, np.int32)
    tile = (rows, m, m8, size)
    block_filter = (filtered, keys[start : start + size], low, high)
    launch("scan.chunk_minima", least.size // 8, scores, *tile, n_chunks, *block_filter, least)
    rounding = (d, width, norms, exponent, clamp)
    launch(
        "scan.score_limits", m, least, *tile, start, n_chunks, *rounding, k, own, squared, limits
    )

    nearest, two_least = cupy.empty(least.shape, np.int32), cupy.empty((*least.shape, 2))
    candidates = (scores, least, limits, rows, m, m8, block, size, start, n_chunks, d)
    allowed = (filtered, queries, own, keys, low, high)
    launch("scan.chunk_nearest", least.size, *candidates, *allowed, nearest, two_least)
    launch("scan.merge", m, *candidates, *allowed, nearest, two_least, k, ties, squared, positions)


def half_products(points: Array, queries: Array) -> Array:
    """Return points · queriesᵀ, summed in float32. All three hold the bits of half floats."""
    # Without the flag cuBLAS may split a long sum, and add up the parts in half precision.
    cublas, handle = cupy.cuda.cublas, cupy.cuda.get_cublas_handle()
    mode = cublas.getMathMode(handle)
    cublas.setMathMode(handle, _DISALLOW_REDUCED_PRECISION_REDUCTION)
    try:
        return cupy.dot(points.view(np.float16), queries.view(np.float16).T).view(np.int16)
    finally:
        cublas.setMathMode(handle, mode)


def _round_up(count: int) -> int:
    """Tensor cores, and the kernels' wide reads, need rows of a multiple of 16 bytes."""
    return -(-count // 8) * 8
