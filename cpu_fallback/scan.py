"""Exact nearest points in many dimensions: products of rounded rows rule out nearly all pairs.

With q and p centred on a point of the block, |q - p|² = |q|² - 2 (q·p - |p|²/2). The bracket is the
pair's *score*. Only a pair whose score is too high for rounding to explain gets its exact distance.
"""

import math

import numpy as np

from cpu_fallback.jit import helper, jit
from cpu_fallback.lanes import LANES, WORD, count_less, largest_of, lowest_bit, not_below
from cpu_fallback.offers import WAITING_PAIRS, new_offers, settle
from cpu_fallback.products import ROWS, SHORTEST, round_block, round_row, rounding_share, score
from cpu_fallback.tree_search import suits

_SCORE_ERROR = 2.0**-18  # bounds float32's few roundings of a score, for each unit of |q|²
_SPARE_GROUPS = 8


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
    size, k, share = len(block), squared.shape[1], rounding_share(block.shape[1])
    n_groups = -(-(2 * k + _SPARE_GROUPS) // LANES) * LANES
    centre, scale, leaves, point_terms = round_block(block)
    paired = np.zeros((ROWS, leaves.shape[1]), np.int32)
    whole, query_terms, norms = (
        paired.view(np.int16),
        np.zeros((ROWS, 2), np.float32),
        np.empty(ROWS),
    )
    n_words = -(-size // WORD)
    marks, words = np.zeros((ROWS, n_words), np.int64), np.empty(n_words + 1, np.int32)
    scores = np.empty((ROWS, n_words * WORD), np.float32)
    for line in range(ROWS):
        for spare in range(size, n_words * WORD):
            scores[line, spare] = -np.inf
    tops, ranks = np.empty(n_groups, np.float32), np.empty(n_groups, np.int32)
    offers, n_pairs = new_offers(k, size), 0
    pairs = offers.pairs
    for first in range(0, len(rows), ROWS):
        part, any_open = rows[first : first + ROWS], False
        for line in range(len(part)):
            worst = squared[part[line], k - 1] * scale * scale
            query_terms[line, 0], norm = round_row(queries[part[line]], centre, scale, whole[line])
            query_terms[line, 1], norms[line] = (norm - _widen(worst, norm, share)) / 2, norm
            any_open |= worst == math.inf
        # Bits are enough, unless a query's bound lets so many through that it needs a closer one.
        is_marked, is_scored = not any_open or size <= n_groups, False
        if is_marked:
            score(paired, query_terms, leaves, point_terms, marks)
        for line in range(len(part)):
            i, floor, norm = part[line], query_terms[line, 1], norms[line]
            allowed = (own[i] - start, keys[start : start + size], low, high, i)
            end = _list(marks[line], words, size, *allowed, pairs, n_pairs) if is_marked else -1
            if end < 0 or end - n_pairs > n_groups:
                if not is_scored:
                    score(paired, query_terms, leaves, point_terms, scores)
                    is_scored = True
                top = _kth_top(scores[line], *allowed, tops, ranks, k)
                ceiling = _widen(norm - 2.0 * top, norm, share)
                floor = max(floor, np.float32((norm - _widen(ceiling, norm, share)) / 2))
                for word in range(n_words):
                    marks[line, word] = not_below(scores[line], word * WORD, floor)
                end = _list(marks[line], words, size, *allowed, pairs, n_pairs)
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
    for word in range(np.uint64(len(marks))):
        words[n_words] = word
        n_words = np.uint32(n_words + (marks[word] != 0))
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
    top = np.float32(-np.inf)
    for group in range(np.uint64(len(tops))):
        top = max(top, tops[group] if ranks[group] <= len(tops) - k else np.float32(-np.inf))
    return top
