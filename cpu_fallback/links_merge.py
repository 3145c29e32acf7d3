"""Merge the groups of a graph in rounds."""

import math
from typing import Any

import numpy as np

from cpu_fallback.jit import helper, jit
from cpu_fallback.links_contract import Part, contract_shares, count_tasks, even_spans, new_part
from cpu_fallback.pool import SERIAL, Pool


def merge(
    ends: np.ndarray,
    sums: np.ndarray,
    totals: np.ndarray,
    fixed: np.ndarray,
    rule: tuple[float, float],
    nodes: np.ndarray,
    next_node: int,
    pool: Pool = SERIAL,
) -> tuple[np.ndarray, np.ndarray]:
    """Return (children, records) of the merges of groups that are the given nodes of a forest."""
    totals, fixed, nodes, size = totals.copy(), fixed.copy(), nodes.copy(), len(nodes)
    children, records = np.empty((size, 2), np.int32), np.empty((size, 3))
    places, traits, done = np.empty(size, np.int32), np.empty((size, 2)), 0

    def choose(task: int) -> None:
        (start, stop), tallies = spans[task], (keys[task], best[task])
        _choose(start, stop, ends, sums, fixed, nodes, traits, *rule, *tallies)

    spans = even_spans(len(ends), count_tasks(pool, len(ends), size))
    spare: Part | None = None
    while n_links := sum(stop - start for start, stop in spans):
        keys, best = np.empty((2, len(spans), size), np.int64)
        _describe(totals, size, traits)
        pool.map(choose, range(len(spans)))
        state = (totals, fixed, nodes, next_node + done, traits, *rule)
        count = _join(ends, sums, *state, keys, best, places, children[done:], records[done:])
        if not count:
            break
        # Fresh pages are slow, so a round writes over the last but one, unless that is the input.
        room, spare = spare or new_part(n_links), (ends, sums) if done else None
        size, done = size - count, done + count
        shares = [[(ends[start:stop], sums[start:stop])] for start, stop in spans]
        spans = contract_shares(pool, shares, places, size, room, count_tasks(pool, n_links, size))
        ends, sums = room
    return children[:done], records[:done]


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


@helper
def _offer(
    ends: np.ndarray, link: Any, key: int, group: Any, keys: np.ndarray, best: np.ndarray
) -> None:
    """Keep a group's better link. Of equal keys, the one to the earlier group wins."""
    held = best[group]
    if key > keys[group] or (
        key == keys[group] and ends[link, 0] + ends[link, 1] < ends[held, 0] + ends[held, 1]
    ):
        best[group], keys[group] = link, key


@jit
def _describe(totals: np.ndarray, size: int, traits: np.ndarray) -> None:
    for group in range(size):
        traits[group, 0] = math.log(totals[group, 1])
        traits[group, 1] = totals[group, 2] / totals[group, 0]


@jit
def _choose(
    start: int,
    stop: int,
    ends: np.ndarray,
    sums: np.ndarray,
    fixed: np.ndarray,
    nodes: np.ndarray,
    traits: np.ndarray,
    power: float,
    valley_cost: float,
    keys: np.ndarray,
    best: np.ndarray,
) -> None:
    """Find each group's best among the links `start:stop`, or -1."""
    for group in range(len(best)):
        best[group], keys[group] = -1, -(1 << 62)
    for link in range(np.uint64(start), np.uint64(stop)):
        a, b = np.uint32(ends[link, 0]), np.uint32(ends[link, 1])
        if fixed[a] and fixed[b]:
            continue
        penalty = _penalty(sums[link, 0], sums[link, 1], traits, a, b, power, valley_cost)
        if (_above_log(sums[link, 0]) - penalty) * 2.0**44 < min(keys[a], keys[b]):
            continue  # few links come near the best of either end
        key = _key(math.log(sums[link, 0]) - penalty, nodes[a], nodes[b])
        for end in (a, b):
            _offer(ends, np.int64(link), key, end, keys, best)


@jit
def _join(
    ends: np.ndarray,
    sums: np.ndarray,
    totals: np.ndarray,
    fixed: np.ndarray,
    nodes: np.ndarray,
    next_node: int,
    traits: np.ndarray,
    power: float,
    valley_cost: float,
    keys: np.ndarray,
    choices: np.ndarray,
    places: np.ndarray,
    children: np.ndarray,
    records: np.ndarray,
) -> int:
    """Merge the groups that chose each other, close the gaps, and return the number of merges."""
    best, count, kept = choices[0], 0, 0
    for task in range(1, len(choices)):
        for group in range(len(best)):
            link = choices[task, group]
            if link >= 0:
                _offer(ends, link, keys[task, group], np.uint32(group), keys[0], best)
    for group in range(len(best)):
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
