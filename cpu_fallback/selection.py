"""Find the value that sorting would put in a given place, with few branches."""

import numpy as np

from cpu_fallback.jit import helper


@helper
def select(values: np.ndarray, start: int, place: int, stop: int) -> tuple[float, int]:
    """Return the value that sorting would put at `place`, and its copies up to that place."""
    draw = np.uint32(start)
    while True:
        draw = np.uint32(draw * 1664525 + 1013904223)
        span = stop - start
        a = values[start + (np.int64(draw) * span >> 32)]
        b, c = (
            values[start + (span >> 1)],
            values[start + (np.int64(~draw & 0xFFFFFFFF) * span >> 32)],
        )
        pivot = max(min(a, b), min(max(a, b), c))
        less = more = 0
        for i in range(np.uint64(start), np.uint64(stop)):
            less += values[i] < pivot
            more += values[i] > pivot
        if start + less <= place < stop - more:
            return pivot, place + 1 - start - less
        # Keep only the side that holds the place, packed at the start.
        sign = 1.0 if place < start + less else -1.0
        end = np.uint64(start)
        for i in range(np.uint64(start), np.uint64(stop)):
            value = values[i]
            values[end] = value
            end += np.uint64(value * sign < pivot * sign)
        if sign < 0:
            place -= span - more
        stop = int(np.int64(end))
