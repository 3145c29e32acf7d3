"""Reorder the rows of a matrix in its own memory.

A permutation is a set of cycles, along which each row takes the values of the next. Setting some
rows aside cuts the long cycles into chains, which threads can follow independently.
"""

import numpy as np

from cpu_fallback.jit import helper, jit
from cpu_fallback.lanes import prefetch
from cpu_fallback.pool import Pool

_SPACING = 256  # of the rows that are set aside
_AHEAD = 8  # rows that are on their way from memory
_GRAIN_BYTES = 1 << 21


def keep_rows(pool: Pool, rows: np.ndarray, picks: np.ndarray) -> np.ndarray:
    """Move the distinct rows `picks` to the top, in that order, and return them."""
    is_dropped = np.ones(len(rows), np.bool_)
    is_dropped[picks] = False
    sources = np.concatenate([picks, np.flatnonzero(is_dropped)], dtype=np.int32)
    aside, is_moved = rows[::_SPACING].copy(), np.zeros(len(rows), np.bool_)
    grain = _GRAIN_BYTES // (_SPACING * rows.strides[0]) + 1
    pool.run(_follow_chains, len(aside), grain, rows, sources, aside, is_moved)
    _follow_cycles(rows, sources, aside[0], is_moved)
    return rows[: len(picks)]


@helper
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for column in range(np.uint64(len(source))):
        target[column] = source[column]


@helper
def _follow(rows: np.ndarray, sources: np.ndarray, first: int, is_moved: np.ndarray) -> int:
    """Move rows along a chain, and return the place whose source is `first` or is set aside."""
    place = ahead = first
    for _ in range(_AHEAD):
        ahead = sources[ahead]
    while sources[place] != first and sources[place] % _SPACING:
        ahead = sources[ahead]
        prefetch(rows[ahead])
        _copy(rows[sources[place]], rows[place])
        is_moved[place], place = True, sources[place]
    is_moved[place] = True
    return place


@jit
def _follow_chains(
    start: int,
    stop: int,
    rows: np.ndarray,
    sources: np.ndarray,
    aside: np.ndarray,
    is_moved: np.ndarray,
) -> None:
    for chain in range(start, stop):
        last = _follow(rows, sources, chain * _SPACING, is_moved)
        _copy(aside[sources[last] // _SPACING], rows[last])


@jit
def _follow_cycles(
    rows: np.ndarray, sources: np.ndarray, held: np.ndarray, is_moved: np.ndarray
) -> None:
    """Move the rows of the cycles that no chain is part of."""
    for first in range(len(rows)):
        if not is_moved[first] and sources[first] != first:
            _copy(rows[first], held)
            _copy(held, rows[_follow(rows, sources, first, is_moved)])
