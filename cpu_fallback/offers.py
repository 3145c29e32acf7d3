"""Measure candidate pairs exactly, and merge them into their queries' sorted rows."""

from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from cpu_fallback.distances import insert_point
from cpu_fallback.jit import helper, jit
from cpu_fallback.lanes import LANES, Vectors, count_less, intrinsic
from cpu_fallback.transposes import QUAD, SIDE, each_difference, row_address

WAITING_PAIRS = 256  # are measured together
_PAIRS = 8  # in one step
_FEWEST_MERGED = 3  # fewer candidates are inserted one by one

_I64 = ir.IntType(64)


class Offers(NamedTuple):
    """Room for waiting pairs, in which those of one query are adjacent, and for merging them."""

    pairs: np.ndarray  # (2, _) the query, and the point within its block
    exact: np.ndarray
    values: np.ndarray
    tags: np.ndarray
    keys: np.ndarray
    ranks: np.ndarray


@jit
def new_offers(k: int, most: int) -> Offers:
    """Make room for rows of k slots, each with up to `most` candidates."""
    pairs = np.empty((2, WAITING_PAIRS + most + _PAIRS), np.int32)
    size = k + most + LANES
    values, tags = np.empty(size), np.empty(size, np.int32)
    keys, ranks = np.empty(size, np.float32), np.empty(size, np.int32)
    return Offers(pairs, np.empty(pairs.shape[1]), values, tags, keys, ranks)


@intrinsic
def _measure(
    _: Any, first: Any, second: Any, d: Any, pairs: Any, stride: Any, at: Any, out: Any
) -> Any:
    """Write the squared distances of 8 pairs of rows. Each lane adds one pair's terms in order."""

    def body(*context: Any) -> Any:
        vectors = Vectors(*context)
        builder, (first, second, d, pairs, stride, at, out) = vectors.builder, vectors.arguments

        places = [builder.add(at, _I64(i)) for i in range(_PAIRS)]
        rows = [
            (
                row_address(vectors, first, d, pairs, place),
                row_address(vectors, second, d, pairs, builder.add(place, stride)),
            )
            for place in places
        ]
        totals = [cgutils.alloca_once_value(builder, QUAD(None)) for _ in range(_PAIRS // SIDE)]

        def add(group: int, _: Any, apart: Any) -> None:
            total = builder.fadd(builder.load(totals[group]), builder.fmul(apart, apart))
            builder.store(total, totals[group])

        each_difference(vectors, rows, d, add)
        for total, place in zip(totals, places[::SIDE], strict=True):
            vectors.store(builder.load(total), out, place)
        return context[0].get_dummy_value()

    return types.void(first, second, d, pairs, stride, at, out), body


@helper
def _merge(
    offers: Offers, first: int, last: int, start: int, squared: np.ndarray, positions: np.ndarray
) -> bool:
    """Merge candidates into a row with no branch, by counting the smaller distances of each.

    Distances that float32 cannot tell apart get the same count. Then change nothing, and say so.
    """
    pairs, exact, values, tags, keys, ranks = offers
    k, held = np.uint64(len(squared)), np.uint64(0)
    for slot in range(k):
        values[slot] = keys[slot] = squared[slot]
        tags[slot] = positions[slot]
        held += np.uint64(positions[slot] >= 0)
    count, worst, is_full = held, squared[k - np.uint64(1)], held == k
    for place in range(np.uint64(first), np.uint64(last)):
        values[count] = keys[count] = exact[place]
        tags[count] = start + pairs[1, place]
        count += np.uint64((exact[place] < worst) | (is_full & (exact[place] == worst)))

    in_order = np.int64(held) // LANES * LANES  # these need counting only among the candidates
    for at in range(0, np.int64(count), LANES):
        count_less(keys, at, np.int64(held) if at < in_order else 0, count, ranks)
    total = 0
    for place in range(count):
        ranks[place] += np.int32(place) if np.int64(place) < in_order else np.int32(0)
        total += ranks[place]
    if 2 * total != np.int64(count) * (np.int64(count) - 1):
        return False
    for place in range(count):
        rank = np.uint32(ranks[place])
        if rank < k:
            squared[rank], positions[rank] = values[place], tags[place]
    return True


@helper
def settle(
    offers: Offers,
    n_pairs: int,
    queries: np.ndarray,
    block: np.ndarray,
    start: int,
    ties: np.ndarray,
    squared: np.ndarray,
    positions: np.ndarray,
) -> None:
    """Offer each waiting pair's point to its query, at its exact distance."""
    pairs, exact, k = offers.pairs, offers.exact, squared.shape[1]
    for place in range(n_pairs, n_pairs + _PAIRS - 1):
        pairs[0, place] = pairs[1, place] = 0
    for place in range(0, n_pairs, _PAIRS):
        _measure(queries, block, block.shape[1], pairs, pairs.shape[1], place, exact)
    first = 0
    while first < n_pairs:
        i, last = pairs[0, first], first + 1
        while last < n_pairs and pairs[0, np.uint64(last)] == i:
            last += 1
        is_few = last - first < _FEWEST_MERGED
        if is_few or not _merge(offers, first, last, start, squared[i], positions[i]):
            for place in range(first, last):
                insert_point(squared, positions, i, k, ties, exact[place], start + pairs[1, place])
        first = last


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
    offers, n_pairs = new_offers(squared.shape[1], shortlist.shape[1]), 0
    for i in range(start, stop):
        for point in shortlist[i]:
            offers.pairs[0, n_pairs], offers.pairs[1, n_pairs] = i, point
            n_pairs += point >= 0
        if n_pairs >= WAITING_PAIRS or i == stop - 1:
            settle(offers, n_pairs, queries, points, 0, ties, squared, positions)
            n_pairs = 0
