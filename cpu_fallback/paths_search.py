"""Compiled searches that carry one distance for each point.

A function that takes (start, stop) works on that range of items until it has spent `BUDGET`, and
returns the first item that it has not done. It leaves `found` and `place` as they were.

    found   (n,) each point's distance so far; infinite between searches
    place   (n,) each point's place in the queue, from 1; 0 if it is not queued
    seen    (n + 1,) the points that this search has met
    keys, items   (n + 1,) the queue
"""

import math
from typing import Any

import numpy as np

from cpu_fallback.heap import pop, push
from cpu_fallback.jit import helper, jit

Array = Any

BUDGET = 1 << 24  # edges in one call: a fraction of a second, so that Ctrl-C is heard


@helper
def _forget(found: Array, place: Array, seen: Array, n_seen: Any) -> None:
    for i in range(n_seen):
        point = np.uint32(seen[i])
        found[point], place[point] = math.inf, 0


@jit
def spread(size: int, sources: Array, graph: Any, found: Array, heap: Any) -> int:
    """Lower `found` along the edges, from `sources` and from the `size` points still queued.

    Returns how many are queued when the budget is spent.
    """
    offsets, targets, lengths = graph
    place, keys, items = heap
    for source in sources:
        size = push(keys, items, place, size, np.uint32(source), found[source])
    work = 0
    while size and work < BUDGET:
        point, distance = items[1], keys[1]
        size = pop(keys, items, place, size)
        work += offsets[point + 1] - offsets[point] + 8
        for edge in range(np.uint64(offsets[point]), np.uint64(offsets[point + 1])):
            other, further = np.uint32(targets[edge]), distance + lengths[edge]
            if further < found[other]:
                found[other] = further
                size = push(keys, items, place, size, other, further)
    return size


@jit
def nearest_lower(
    start: int, stop: int, scratch: Any, graph: Any, sources: Array, ranks: Array, out: Array
) -> int:
    """Search from each source until it settles a point of lower rank."""
    found, place, seen, keys, items = scratch
    offsets, targets, lengths = graph
    work = 0
    while start < stop and work < BUDGET:
        source, best = sources[start], math.inf
        found[source], seen[0], n_seen = 0.0, source, np.int64(1)
        size = push(keys, items, place, np.int64(0), np.uint32(source), 0.0)
        while size and keys[1] < best:
            point, distance = items[1], keys[1]
            size = pop(keys, items, place, size)
            work += offsets[point + 1] - offsets[point] + 8
            for edge in range(np.uint64(offsets[point]), np.uint64(offsets[point + 1])):
                other, further = np.uint32(targets[edge]), distance + lengths[edge]
                if further < min(found[other], best):
                    seen[n_seen] = other
                    n_seen += found[other] == math.inf
                    found[other] = further
                    size = push(keys, items, place, size, other, further)
                    if ranks[other] < ranks[source]:
                        best = further
        _forget(found, place, seen, n_seen)
        out[start] = best
        start += 1
    return start


@jit
def close_groups(
    start: int,
    stop: int,
    scratch: Any,
    graph: Any,
    groups: Any,
    radii: Array,
    slack: Array,
    out: Any,
) -> tuple[int, int]:
    """List the other groups within each group's radius, while `out` has room for a worst case.

    `slack[v]` is the largest reach of any point less its distance from v, so the radius grows as
    the search nears that point. Also returns the number of pairs listed.
    """
    found, place, seen, keys, items = scratch
    offsets, targets, lengths = graph
    labels, group_offsets, members, _ = groups
    firsts, seconds, gaps, listed_by = out
    work = n_pairs = 0
    while start < stop and work < BUDGET and n_pairs + len(listed_by) <= len(gaps):
        size, radius = np.int64(0), radii[start]
        for member in members[group_offsets[start] : group_offsets[start + 1]]:
            found[member], seen[size] = 0.0, member
            size = push(keys, items, place, size, np.uint32(member), 0.0)
            radius = max(radius, slack[member])
        n_seen = size
        while size and keys[1] <= radius:
            point, distance = items[1], keys[1]
            size = pop(keys, items, place, size)
            work += offsets[point + 1] - offsets[point] + 8
            group = labels[point]
            if group != start and listed_by[group] != start:
                listed_by[group] = start
                firsts[n_pairs], seconds[n_pairs], gaps[n_pairs] = start, group, distance
                n_pairs += 1
            for edge in range(np.uint64(offsets[point]), np.uint64(offsets[point + 1])):
                other, further = np.uint32(targets[edge]), distance + lengths[edge]
                if further < found[other]:
                    seen[n_seen] = other
                    n_seen += found[other] == math.inf
                    found[other] = further
                    size = push(keys, items, place, size, other, further)
                    if further <= slack[other]:
                        radius = max(radius, slack[other])
        _forget(found, place, seen, n_seen)
        start += 1
    return start, n_pairs


@helper
def _shorten(graph: Any, scratch: Any, n_seen: int, skipped: int, bound: float) -> int:
    """Find the paths below a bound, going on from `seen[skipped:n_seen]`; return the new count.

    The search is only a few edges deep, so a plain queue beats a heap.
    """
    found, place, seen, _, ring = scratch
    offsets, targets, lengths = graph
    head = tail = 0
    for i in range(skipped, n_seen):
        ring[tail], place[seen[i]] = seen[i], 1
        tail += 1
    while head != tail:
        point = ring[head]
        head = head + 1 if head + 1 < len(ring) else 0
        place[point], distance = 0, found[point]
        for edge in range(np.uint64(offsets[point]), np.uint64(offsets[point + 1])):
            other, further = np.uint32(targets[edge]), distance + lengths[edge]
            if further >= bound:
                break
            if further < found[other]:
                seen[n_seen] = other
                n_seen += found[other] == math.inf
                found[other] = further
                if not place[other]:
                    ring[tail], place[other] = other, 1
                    tail = tail + 1 if tail + 1 < len(ring) else 0
    return n_seen


@jit
def density(start: int, stop: int, scratch: Any, graph: Any, out: Array) -> int:
    """Sum NGMM's density over the points one and two edges from each point."""
    found, place, seen, _, _ = scratch
    offsets, targets, lengths = graph
    work = 0
    while start < stop and work < BUDGET:
        first, degree = offsets[start], offsets[start + 1] - offsets[start]
        found[start], seen[0], n_near, total = 0.0, start, degree + 1, 0.0
        for i in range(degree):
            found[targets[first + i]], seen[i + 1] = lengths[first + i], targets[first + i]
            total += lengths[first + i]
        for i in range(degree):
            point, distance = targets[first + i], lengths[first + i]
            for edge in range(np.uint64(offsets[point]), np.uint64(offsets[point + 1])):
                other = np.uint32(targets[edge])
                seen[n_near] = other
                n_near += found[other] == math.inf
                found[other] = min(found[other], distance + lengths[edge])
        bound, skipped = 0.0, degree + 1
        for i in range(n_near):
            bound = max(bound, found[seen[i]])
        for i in range(degree):
            if found[seen[i + 1]] < lengths[first + i]:  # rounding, or not a metric
                skipped = min(skipped, i + 1)
        n_seen = _shorten(graph, scratch, n_near, skipped, bound)

        inner = outer = 0.0
        for i in range(1, degree + 1):
            g = found[seen[i]]
            inner += math.exp(-g * g * (math.exp(-g * degree / total) + 1) / degree) if g else 1.0
        for i in range(degree + 1, n_near):
            outer += math.exp(-found[seen[i]] * found[seen[i]])
        out[start] = inner + outer / (math.exp(-1.0 * degree * degree) + degree)
        _forget(found, place, seen, n_seen)
        work += (n_seen + degree) * degree + 8
        start += 1
    return start
