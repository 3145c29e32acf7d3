"""Reorder the rows of a matrix in its own memory."""

import numpy as np

from cpu_fallback.jit import jit


def keep_rows(rows: np.ndarray, picks: np.ndarray) -> np.ndarray:
    """Move the distinct rows `picks` to the top, in that order, and return them."""
    is_dropped = np.ones(len(rows), np.bool_)
    is_dropped[picks] = False
    sources = np.concatenate([picks, np.flatnonzero(is_dropped)], dtype=np.int32)
    _follow_cycles(rows, sources, np.empty(rows.shape[1], rows.dtype))
    return rows[: len(picks)]


@jit
def _follow_cycles(rows: np.ndarray, sources: np.ndarray, held: np.ndarray) -> None:
    """Give each row the values of its source. `sources` is a permutation, and is used up."""
    d = np.uint64(rows.shape[1])
    for first in range(len(rows)):
        if sources[first] == first:
            continue
        for column in range(d):
            held[column] = rows[first, column]
        place = first
        while sources[place] != first:
            source, target = rows[sources[place]], rows[place]
            for column in range(d):
                target[column] = source[column]
            sources[place], place = place, int(np.int64(sources[place]))
        for column in range(d):
            rows[place, column] = held[column]
        sources[place] = place
