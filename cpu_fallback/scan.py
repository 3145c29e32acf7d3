"""Exact nearest points in many dimensions: products of rounded rows rule out nearly all pairs.

With q and p centred on a point of the block, |q - p|² = |q|² - 2 (q·p - |p|²/2). The bracket is the
pair's *score*. Only a pair whose score is too high for rounding to explain gets its exact distance.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from cpu_fallback.jit import helper, jit
from cpu_fallback.lanes import LANES, WORD, count_less, largest_of, lowest_bit, not_below, prefetch
from cpu_fallback.offers import WAITING_PAIRS, Offers, new_offers, settle
from cpu_fallback.products import ROWS, WORD_LEAVES, score
from cpu_fallback.rounding import SHORTEST, Rounded, round_rows, rounding_share
from cpu_fallback.tree_search import suits

_SCORE_ERROR = 2.0**-18  # bounds float32's few roundings of a score, for each unit of |q|²
_MOST_EXPONENT = 400  # of the scale, so that distances whose squares underflow stay short
_SPARE_GROUPS = 8


class _Room(NamedTuple):
    """Scratch space for a few queries."""

    norms: np.ndarray  # each query's |q|²
    scores: np.ndarray
    marks: np.ndarray  # a bit for each point that a query must measure
    words: np.ndarray  # those of a query's marks that are not zero
    tops: np.ndarray  # the best score in each group of points
    ranks: np.ndarray


@helper
def _scale(block: np.ndarray) -> float:
    """Return a power of two that brings a few points to about 1 from the middle one."""
    reach = 0.0
    for row in range(0, len(block), len(block) // 4 + 1):
        for column in range(block.shape[1]):
            reach = max(reach, abs(np.float64(block[row, column]) - block[len(block) // 2, column]))
    return math.ldexp(1.0, min(-math.frexp(reach)[1], _MOST_EXPONENT))


@helper
def _widen(squared: float, norm: float, share: float) -> float:
    """Bound a pair's squared distance from its estimate, or its estimate from the distance.

    Rounding moves q and p by `share` of their lengths, and |p| is at most |q| + |q - p|. So the
    errors depend only on the distance and on `norm`, which is |q|².
    """
    slack = _SCORE_ERROR * norm + SHORTEST**2
    moved = 2 * (share * math.sqrt(norm) + SHORTEST)
    return ((math.sqrt(abs(squared) + slack) + moved) * (1 + 2 * share)) ** 2 + slack


@jit
def scan(
    rows: np.ndarray,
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
    """Offer the points `start:start + len(block)` to the queries `rows` of a search."""
    size, k = len(block), squared.shape[1]
    centre, scale = block[size // 2], _scale(block)
    n_words, n_groups = -(-size // WORD), -(-(2 * k + _SPARE_GROUPS) // LANES) * LANES
    points = round_rows(
        block, np.arange(size, dtype=np.int32), centre, scale, n_words * WORD_LEAVES
    )
    rounded = round_rows(queries, rows, centre, scale, -(-len(rows) // LANES))
    room = _Room(
        np.empty(ROWS),
        np.empty((ROWS, n_words * WORD), np.float32),
        np.empty((ROWS, n_words), np.int64),
        np.empty(n_words + 1, np.int32),
        np.empty(n_groups, np.float32),
        np.empty(n_groups, np.int32),
    )
    for spare in range(size, n_words * WORD):  # these places score lowest
        points.terms[spare // LANES, 1, spare % LANES] = np.inf
    search = (queries, own, ties, keys[start : start + size], low, high, squared, positions)
    _offer(rows, rounded, points, scale, room, new_offers(k, size), block, start, search)


@helper
def _offer(
    rows: np.ndarray,
    rounded: Rounded,
    points: Rounded,
    scale: float,
    room: _Room,
    offers: Offers,
    block: np.ndarray,
    start: int,
    search: tuple[np.ndarray, ...],
) -> None:
    """Measure the pairs that the scores do not rule out. The search has the block's keys only."""
    queries, own, ties, keys, low, high, squared, positions = search
    norms, scores, marks, words, tops, ranks = room
    size, k, share = len(block), squared.shape[1], rounding_share(block.shape[1])
    pairs, n_pairs = offers.pairs, 0
    for first in range(0, len(rows), ROWS):
        part, leaf, lane = rows[first : first + ROWS], first // LANES, first % LANES
        floors, is_open = rounded.terms[leaf, 1, lane : lane + ROWS], False
        for later in rows[first + ROWS : first + 2 * ROWS]:
            prefetch(squared[np.uint32(later), k - 1 :])
        for line in range(len(part)):
            worst = squared[np.uint32(part[line]), k - 1] * scale * scale
            norms[line] = norm = 2.0 * floors[line]
            floors[line] = (norm - _widen(worst, norm, share)) / 2
            is_open |= worst == math.inf
        sides = (rounded.leaves[leaf], rounded.terms[leaf], lane, points.leaves, points.terms)
        # Bits are enough, unless a query's bound lets so many through that it needs a closer one.
        is_marked, is_scored = not is_open or size <= len(tops), False
        if is_marked:
            score(*sides, marks)
        for line in range(len(part)):
            i, norm = part[line], norms[line]
            allowed = (own[i] - start, keys, low, high, i)
            end = _list(marks[line], words, size, *allowed, pairs, n_pairs) if is_marked else -1
            if end < 0 or end - n_pairs > len(tops):
                if not is_scored:
                    score(*sides, scores)
                    is_scored = True
                top = _kth_top(scores[line], *allowed, tops, ranks, k)
                ceiling = _widen(norm - 2.0 * top, norm, share)
                floor = max(floors[line], np.float32((norm - _widen(ceiling, norm, share)) / 2))
                for word in range(marks.shape[1]):
                    marks[line, word] = not_below(scores[line], word * WORD, floor)
                end = _list(marks[line], words, size, *allowed, pairs, n_pairs)
            if end > n_pairs:
                prefetch(squared[i])
                prefetch(positions[i])
            n_pairs = end
            if n_pairs >= WAITING_PAIRS or first + line == len(rows) - 1:
                settle(offers, n_pairs, queries, block, start, ties, squared, positions)
                n_pairs = 0


@helper
def _list(
    marks: np.ndarray,
    words: np.ndarray,
    size: int,
    itself: int,
    keys: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    i: int,
    pairs: np.ndarray,
    end: int,
) -> int:
    """Append the marked points that query i may take to `pairs[:, :end]`; return the new end."""
    n_words = at = np.uint32(0)
    for place in range(np.uint64(len(marks))):
        words[n_words] = place
        n_words = np.uint32(n_words + (marks[place] != 0))
    while at < n_words:
        word = np.uint32(words[at])
        bits = marks[word]
        j = np.int64(word) * WORD + lowest_bit(bits)
        marks[word] = bits = bits & (bits - 1)
        at = np.uint32(at + (bits == 0))
        pairs[0, np.uint64(end)], pairs[1, np.uint64(end)] = i, j
        if j < size and j != itself:
            end += not len(keys) or suits(keys[np.uint64(j)], low[i], high[i])
    return end


@helper
def _kth_top(
    scores: np.ndarray,
    itself: int,
    keys: np.ndarray,
    low: np.ndarray,
    high: np.ndarray,
    i: int,
    tops: np.ndarray,
    ranks: np.ndarray,
    k: int,
) -> float:
    """Return a score that k points allowed to query i reach: the k-th among each group's best."""
    if 0 <= itself < len(scores):
        scores[itself] = -np.inf
    for j in range(np.uint64(len(keys))):
        scores[j] = scores[j] if suits(keys[j], low[i], high[i]) else -np.inf
    for first in range(0, len(tops), LANES):
        largest_of(scores, first, len(scores), len(tops), tops)
    for first in range(0, len(tops), LANES):
        count_less(tops, first, 0, len(tops), ranks)
    best: Any = 0  # a rank, then its group; unlike floats, integers need no branch here
    for group in range(np.uint64(len(tops))):
        rank = np.int64(ranks[group])
        best = max(best, (rank << 32 | np.int64(group)) * (rank <= len(tops) - k))
    return tops[best & 0xFFFFFFFF] if best else -np.inf
