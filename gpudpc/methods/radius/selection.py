"""Find the distance up to which pairs reach a given weight, in bounded memory.

Both searches take a first guess `low..high`, and return None if the answer is not in it. An
infinite `high` never fails from above. `room` is the number of pairs that they may keep.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import TypeAlias

import numpy as np

from gpudpc.backend import Array, Backend
from gpudpc.index import Index

Batch: TypeAlias = tuple[Array, Array]  # distances, and the weight of each

_BIN_BITS = 12
_MOST_COUNTS = 10  # tied distances can keep a range from ever narrowing
_OVERSHOOT = 0.02  # of the range, so that its far end moves too
_LISTED_SHARE = 1 / 32  # of the queries


def select(
    backend: Backend,
    stream: Callable[[], Iterable[Batch]],
    target: float,
    low: float,
    high: float,
    room: int,
    *,
    sure: bool = False,
) -> float | None:
    """Select among the pairs of a stream. `sure` says that the range is known to be right.

    Floats that are not negative have the order of their bits, so each pass narrows the range by a
    histogram of those. The stream is read again only while the range holds too much to keep.
    """
    first, last = (int(end) for end in np.array([low, high], np.float64).view(np.int64))
    kept: list[Batch] | None = None
    while True:
        shift = max(0, (last - first).bit_length() - _BIN_BITS)
        n_bins = ((last - first) >> shift) + 1
        batches = stream() if kept is None else kept
        histogram, below, n_inside, kept = backend.xp.zeros(n_bins), 0.0, 0, []
        for distances, weights in batches:
            bits = (distances + 0.0).view(np.int64)
            below += float((weights * (bits < first)).sum())
            inside = backend.xp.flatnonzero((bits >= first) & (bits <= last))
            bins = ((bits[inside] - first) >> shift).astype(np.int32)
            histogram += backend.segment_sum(weights[inside], bins, n_bins)
            n_inside += len(inside)
            if n_inside <= room:
                kept.append((distances[inside], weights[inside]))
        sums, rest = backend.to_host(histogram).cumsum(), target - below
        if not sure and ((rest <= 0 < low) or (rest > sums[-1] and high < math.inf)):
            return None
        sure = True
        # Rounding may put the target just outside the range: take the nearest bin with pairs.
        first += int(np.searchsorted(sums, min(max(rest, math.ulp(0)), sums[-1]))) << shift
        last = min(last, first + (1 << shift) - 1)
        if first == last:
            return _from_bits(first)
        if n_inside <= room:
            target = rest
        else:
            kept = None


def select_near(
    index: Index,
    weights: Array,
    queries: Array,
    shares: Array,
    target: float,
    low: float,
    high: float,
    room: int,
) -> float | None:
    """Select among the pairs from each query, which weighs its share, to every other point.

    A tree counts far faster than it lists. So counts narrow the range until few queries have a
    pair in it, and only those are listed.
    """
    xp, unbounded = index.backend.xp, high == math.inf
    if unbounded:  # no two points are more than twice as far apart as one is from its farthest
        high = 3 * float(index.distances(queries[:1], index.positions()).max())
    ends = [low, math.nextafter(high, math.inf)]
    counts = [index.radius_sum(end, weights, queries=queries) for end in ends]
    totals = [float((shares * count).sum()) for count in counts]
    if totals[0] >= target or (totals[1] < target and not unbounded):
        return None
    target, few = min(target, totals[1]), len(queries) * _LISTED_SHARE

    for step in range(_MOST_COUNTS + 1):
        inside = counts[0] != counts[1]
        settled = float((shares * counts[0] * ~inside).sum())
        target, totals = target - settled, [total - settled for total in totals]
        rest = xp.flatnonzero(inside)
        queries, shares, counts = queries[rest], shares[rest], [count[rest] for count in counts]
        if len(rest) <= few or step == _MOST_COUNTS or totals[1] <= totals[0]:
            break
        part = min(max((target - totals[0]) / (totals[1] - totals[0]), 0.0), 1.0)
        middle = ends[0] + (ends[1] - ends[0]) * (part + math.copysign(_OVERSHOOT, 0.5 - part))
        count = index.radius_sum(middle, weights, queries=queries)
        total = float((shares * count).sum())
        side = int(total >= target)
        ends[side], counts[side], totals[side] = middle, count, total

    def stream() -> Iterator[Batch]:
        for places, found, distances in index.within(queries, ends[1]):
            yield distances, shares[places] * weights[found]

    last = math.nextafter(ends[1], 0)
    return select(index.backend, stream, target, ends[0], last, room, sure=True)


def _from_bits(bits: int) -> float:
    return float(np.int64(bits).view(np.float64))
