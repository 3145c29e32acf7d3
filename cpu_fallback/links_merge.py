"""Contract a graph of groups, and merge its groups in rounds."""

import math
from typing import Any

import numpy as np

from cpu_fallback.jit import helper, jit


def contract(
    ends: np.ndarray, sums: np.ndarray, groups: np.ndarray, n_groups: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return the links between the groups of the ends, each once."""
    new_ends, new_sums = np.empty_like(ends), np.empty_like(sums)
    starts, places = np.zeros(n_groups + 2, np.int64), np.full(n_groups, -1)
    count = _contract(ends, sums, groups, starts, places, new_ends, new_sums)
    return new_ends[:count], new_sums[:count]


def merge(
    ends: np.ndarray,
    sums: np.ndarray,
    totals: np.ndarray,
    fixed: np.ndarray,
    rule: tuple[float, float],
    nodes: np.ndarray,
    next_node: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Return (children, records) of the merges of groups that are the given nodes of a forest."""
    totals, fixed, nodes, size = totals.copy(), fixed.copy(), nodes.copy(), len(nodes)
    children, records = np.empty((size, 2), np.int32), np.empty((size, 3))
    places, best, keys = (
        np.empty(size, np.int32),
        np.empty(size, np.int64),
        np.empty(size, np.int64),
    )
    traits, done = np.empty((size, 2)), 0
    while len(ends):
        _choose(ends, sums, totals, fixed, nodes, size, *rule, traits, keys, best)
        state = (totals, fixed, nodes, size, next_node + done, traits, *rule)
        count = _join(ends, sums, *state, best, places, children[done:], records[done:])
        if not count:
            break
        size, done = size - count, done + count
        ends, sums = contract(ends, sums, places, size)
    return children[:done], records[:done]


@jit
def _contract(
    ends: np.ndarray,
    sums: np.ndarray,
    groups: np.ndarray,
    starts: np.ndarray,
    places: np.ndarray,
    new_ends: np.ndarray,
    new_sums: np.ndarray,
) -> int:
    """Sort the links by their lower end, then add up equal ones in place."""
    for link in range(len(ends)):
        a, b = groups[np.uint32(ends[link, 0])], groups[np.uint32(ends[link, 1])]
        starts[np.uint32(min(a, b) + 2)] += a != b
    for group in range(len(places)):
        starts[group + 2] += starts[group + 1]
    for link in range(len(ends)):
        a, b = groups[np.uint32(ends[link, 0])], groups[np.uint32(ends[link, 1])]
        if a != b:
            row = np.uint32(min(a, b) + 1)
            place = np.uint64(starts[row])
            starts[row] += 1
            new_ends[place, 1] = max(a, b)
            new_sums[place, 0], new_sums[place, 1] = sums[link, 0], sums[link, 1]
    count = 0
    for low in range(len(places)):
        first = count
        for link in range(starts[low], starts[low + 1]):
            high, cut, border = np.uint32(new_ends[link, 1]), new_sums[link, 0], new_sums[link, 1]
            if places[high] < first:
                places[high] = count
                new_ends[count, 0], new_ends[count, 1] = low, high
                new_sums[count, 0], new_sums[count, 1] = cut, border
                count += 1
            else:
                new_sums[places[high], 0] += cut
                new_sums[places[high], 1] += border
    return count


@helper
def _penalty(
    cut: float, border: float, traits: np.ndarray, a: Any, b: Any, power: float, valley_cost: float
) -> float:
    """Return what a link's score lacks of log(cut)."""
    sizes = min(traits[a, 0], traits[b, 0]) + power * max(traits[a, 0], traits[b, 0])
    valley = border / cut - 0.5 * (traits[a, 1] + traits[b, 1])
    return sizes + valley_cost * valley


@helper
def _above_log(value: float) -> float:
    """Bound the log from above by a float's bits, which rise nearly as it does."""
    return (np.float64(value).view(np.int64) * 2.0**-52 - 1022.9) * math.log(2)


@helper
def _key(score: float, first: int, second: int) -> Any:
    """Order links by their score, in steps of 2^-20, and then by a hash of their nodes."""
    mixed = np.uint64(min(first, second)) << np.uint64(32) | np.uint64(max(first, second))
    mixed *= np.uint64(0x9E3779B97F4A7C15)
    mixed = (mixed ^ mixed >> np.uint64(32)) * np.uint64(0x9E3779B97F4A7C15)
    return (np.int64(math.floor(score * 1048576.0 + 0.5)) << 24) + np.int64(mixed >> np.uint64(40))


@jit
def _choose(
    ends: np.ndarray,
    sums: np.ndarray,
    totals: np.ndarray,
    fixed: np.ndarray,
    nodes: np.ndarray,
    size: int,
    power: float,
    valley_cost: float,
    traits: np.ndarray,
    keys: np.ndarray,
    best: np.ndarray,
) -> None:
    """Find each group's best link, or -1. Of equal keys, the one to the earlier group wins."""
    for group in range(size):
        traits[group, 0] = math.log(totals[group, 1])
        traits[group, 1] = totals[group, 2] / totals[group, 0]
        best[group], keys[group] = -1, -(1 << 62)
    for link in range(len(ends)):
        a, b = np.uint32(ends[link, 0]), np.uint32(ends[link, 1])
        if fixed[a] and fixed[b]:
            continue
        penalty = _penalty(sums[link, 0], sums[link, 1], traits, a, b, power, valley_cost)
        if (_above_log(sums[link, 0]) - penalty) * 2.0**44 < min(keys[a], keys[b]):
            continue  # few links come near the best of either end
        key = _key(math.log(sums[link, 0]) - penalty, nodes[a], nodes[b])
        for end in (a, b):
            if key > keys[end] or (
                key == keys[end] and a + b < ends[best[end], 0] + ends[best[end], 1]
            ):
                best[end], keys[end] = link, key


@jit
def _join(
    ends: np.ndarray,
    sums: np.ndarray,
    totals: np.ndarray,
    fixed: np.ndarray,
    nodes: np.ndarray,
    size: int,
    next_node: int,
    traits: np.ndarray,
    power: float,
    valley_cost: float,
    best: np.ndarray,
    places: np.ndarray,
    children: np.ndarray,
    records: np.ndarray,
) -> int:
    """Merge the groups that chose each other, close the gaps, and return the number of merges."""
    count, kept = 0, 0
    for group in range(size):
        link = best[group]
        paired = link >= 0 and best[ends[link, 0]] == best[ends[link, 1]]
        if paired and ends[link, 1] == group:
            first = ends[link, 0]
            places[group] = place = places[first]
            for column in range(3):
                totals[place, column] += totals[group, column]
            fixed[place] |= fixed[group]
            continue
        places[group], node = kept, nodes[group]
        if paired:
            other, cut, border = ends[link, 1], sums[link, 0], sums[link, 1]
            children[count, 0], children[count, 1] = node, nodes[other]
            records[count, 0], records[count, 1] = cut, border
            penalty = _penalty(cut, border, traits, group, other, power, valley_cost)
            records[count, 2] = math.log(cut) - penalty
            node, count = next_node + count, count + 1
        for column in range(3):
            totals[kept, column] = totals[group, column]
        nodes[kept], fixed[kept] = node, fixed[group]
        kept += 1
    return count
