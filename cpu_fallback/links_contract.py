"""Contract a graph of groups: sort its links by their lower end, and add up the equal ones.

The sort is stable, so the links and their sums do not depend on how the work is shared out.
"""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from cpu_fallback.jit import jit
from cpu_fallback.pool import Pool

Part = tuple[np.ndarray, np.ndarray]  # the ends and the sums of some links
Span = tuple[int, int]  # a start and a stop

# A task takes at least so many links, and so many for each group, since it has its own tallies.
_FEWEST_LINKS, _LINKS_PER_GROUP = 1 << 16, 4


def new_part(n_links: int) -> Part:
    """Make room for some links."""
    return np.empty((n_links, 2), np.int32), np.empty((n_links, 2))


def shrink(room: Part, n_links: int) -> Part:
    """Free all but the first links of a `new_part` that has no views, without a copy."""
    for array in room:
        array.resize((n_links, 2), refcheck=False)
    return room


def count_tasks(pool: Pool, n_links: int, n_groups: int) -> int:
    """Return among how many tasks to share some links."""
    return max(1, min(pool.n_threads, n_links // (_FEWEST_LINKS + _LINKS_PER_GROUP * n_groups)))


def even_spans(n_items: int, n_spans: int) -> list[Span]:
    """Cut a range into nearly equal spans."""
    return list(pairwise(n_items * span // n_spans for span in range(n_spans + 1)))


def contract(pool: Pool, parts: Sequence[Part], groups: np.ndarray, n_groups: int) -> Part:
    """Return the links between the groups of the ends, each once."""
    room = new_part(n_links := sum(len(ends) for ends, _ in parts))
    spans = even_spans(len(parts), min(count_tasks(pool, n_links, n_groups), len(parts)))
    shares = [parts[start:stop] for start, stop in spans]
    ((_, count),) = contract_shares(pool, shares, groups, n_groups, room, 1)
    return shrink(room, count)


def contract_shares(
    pool: Pool,
    shares: Sequence[Sequence[Part]],
    groups: np.ndarray,
    n_groups: int,
    room: Part,
    n_spans: int,
) -> list[Span]:
    """Contract with a task for each share, and return the spans of `room` that hold the result."""
    places, starts = np.zeros((len(shares), n_groups), np.int64), np.empty(n_groups + 1, np.int64)
    lows = np.empty(n_spans + 1, np.int64)

    def count(share: int) -> None:
        for ends, _ in shares[share]:
            _count(ends, groups, places[share])

    def sort(share: int) -> None:
        for part in shares[share]:
            _sort(*part, groups, places[share], *room)

    def add(span: Span) -> Span:
        return _add_equal(*span, starts, np.full(n_groups, -1), *room)

    pool.map(count, range(len(shares)))
    _lay_out(places, starts, lows)
    pool.map(sort, range(len(shares)))
    return pool.map(add, list(pairwise(lows.tolist())))


@jit
def _count(ends: np.ndarray, groups: np.ndarray, counts: np.ndarray) -> None:
    for link in range(len(ends)):
        a, b = groups[np.uint32(ends[link, 0])], groups[np.uint32(ends[link, 1])]
        counts[np.uint32(min(a, b))] += a != b


@jit
def _lay_out(counts: np.ndarray, starts: np.ndarray, lows: np.ndarray) -> None:
    """Turn the counts into first places, and cut the groups at `lows` into equal loads."""
    total, n_groups = 0, counts.shape[1]
    for group in range(n_groups):
        starts[group] = total
        for share in range(len(counts)):
            counts[share, group], total = total, total + counts[share, group]
    starts[n_groups], group = total, 0
    for span in range(len(lows)):
        while starts[group] * (len(lows) - 1) < total * span:
            group += 1
        lows[span] = group


@jit
def _sort(
    ends: np.ndarray,
    sums: np.ndarray,
    groups: np.ndarray,
    places: np.ndarray,
    new_ends: np.ndarray,
    new_sums: np.ndarray,
) -> None:
    for link in range(len(ends)):
        a, b = groups[np.uint32(ends[link, 0])], groups[np.uint32(ends[link, 1])]
        if a != b:
            low = np.uint32(min(a, b))
            place = np.uint64(places[low])
            places[low] += 1
            new_ends[place, 1] = max(a, b)
            new_sums[place, 0], new_sums[place, 1] = sums[link, 0], sums[link, 1]


@jit
def _add_equal(
    start: int,
    stop: int,
    starts: np.ndarray,
    places: np.ndarray,
    ends: np.ndarray,
    sums: np.ndarray,
) -> Span:
    """Add up, in place, the equal links of the lower ends `start:stop`."""
    count = np.uint64(starts[start])
    for low in range(start, stop):
        first = np.int64(count)
        for link in range(np.uint64(starts[low]), np.uint64(starts[low + 1])):
            high, cut, border = np.uint32(ends[link, 1]), sums[link, 0], sums[link, 1]
            # To spare a branch, a new link adds to a pair of zeros.
            is_new = places[high] < first
            places[high] = place = count if is_new else np.uint64(places[high])
            ends[count, 0], ends[count, 1], sums[count, 0], sums[count, 1] = low, high, 0.0, 0.0
            sums[place, 0] += cut
            sums[place, 1] += border
            count += np.uint64(is_new)
    return starts[start], int(np.int64(count))
