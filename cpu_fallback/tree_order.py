"""Order points as a k-d tree, by halving aligned runs of them along their widest column."""

import numpy as np

from cpu_fallback.jit import helper, jit
from cpu_fallback.lanes import LANES
from cpu_fallback.pool import Pool
from cpu_fallback.selection import select

_CACHED_WIDTH = 1 << 14  # a run this short stays in cache through all its levels
_GRAIN = 1 << 12
_SAMPLE = 32


def tree_order(pool: Pool, points: np.ndarray) -> np.ndarray:
    """Return the permutation of `points` (n, d) in which aligned runs of 16 · 2^j are nodes."""
    n, d = points.shape
    # Level j reads side j % 2 and writes the other. The last row holds the points' numbers.
    sides, targets = np.empty((2, d + 1, n)), np.empty(n, np.int32)

    def load(start: int, stop: int) -> None:
        sides[0, :d, start:stop] = points[start:stop].T
        sides[0, d, start:stop] = np.arange(start, stop)

    pool.run(load, n, _CACHED_WIDTH * 4)
    width, side = LANES << max(0, (n - 1) // LANES).bit_length(), 0
    while width > LANES:
        is_shared = width <= max(_GRAIN, n // pool.n_threads)
        last = LANES if is_shared and width <= _CACHED_WIDTH else width // 2
        grain = max(1, _GRAIN // width) if last == LANES else _CACHED_WIDTH // width + 1
        pool.run(_split_runs, -(-n // width), grain, sides, targets, side, width, last)
        side = (side + (width // last).bit_length() - 1) % 2
        width = last
    targets[:] = sides[side, d]
    return targets


@jit
def _split_runs(
    first: int, end: int, sides: np.ndarray, targets: np.ndarray, side: int, top: int, last: int
) -> None:
    """Halve the runs `first:end` of width `top`, level by level, down to width `last`."""
    n_rows, n = sides.shape[1], sides.shape[2]
    for run in range(first, end):
        width, source = top, side
        while width > last:
            half = width >> 1
            for start in range(run * top, min(run * top + top, n), width):
                stop = min(start + width, n)
                key, spare = (
                    sides[source, _widest(sides, source, start, stop)],
                    sides[1 - source, 0],
                )
                _find_targets(key, spare, targets, start, min(start + half, stop), stop)
                for row in range(n_rows):
                    old, new = sides[source, row], sides[1 - source, row]
                    for i in range(np.uint64(start), np.uint64(stop)):
                        new[np.uint32(targets[i])] = old[i]
            width, source = half, 1 - source


@helper
def _widest(sides: np.ndarray, side: int, start: int, stop: int) -> int:
    """Pick the column in which a sample of the run spreads most."""
    step = (stop - start) // _SAMPLE + 1
    best, widest = 0, -1.0
    for column in range(sides.shape[1] - 1):
        origin, total, squares = sides[side, column, start], 0.0, 0.0
        count = 0
        for i in range(start, stop - step + 1, step):
            # The jitter keeps the sample from falling in step with a grid.
            value = sides[side, column, i + (((i * 40503) & 65535) * step >> 16)] - origin
            total += value
            squares += value * value
            count += 1
        if squares * count - total * total > widest:
            best, widest = column, squares * count - total * total
    return best


@helper
def _find_targets(
    key: np.ndarray, spare: np.ndarray, targets: np.ndarray, start: int, middle: int, stop: int
) -> None:
    """Give each place its place after a stable split, with the least keys before `middle`."""
    for i in range(np.uint64(start), np.uint64(stop)):
        spare[i] = key[i]
    pivot, n_equal = select(spare, start, middle - 1, stop)
    left, right = start, middle
    for i in range(np.uint64(start), np.uint64(stop)):
        goes_left = key[i] < pivot
        if key[i] == pivot:
            goes_left = n_equal > 0
            n_equal -= 1
        targets[i] = right + ((left - right) & -np.int64(goes_left))
        left += goes_left
        right += 1 - goes_left
