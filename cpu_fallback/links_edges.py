"""Compiled passes over each point's neighbours, for GraphDPC."""

import math

import numpy as np

from cpu_fallback.exp_lanes import exponentiate
from cpu_fallback.jit import jit
from cpu_fallback.lanes import LANES

CACHED_EDGES = 512  # are worked on together, with the rest of the last one's row
_MOST_RECENT_BITS = 17


@jit
def average_rows(start: int, stop: int, distances: np.ndarray, means: np.ndarray) -> None:
    """Fill `means` for the rows `start:stop`."""
    for i in range(np.uint64(start), np.uint64(stop)):
        total = 0.0
        for slot in range(np.uint64(distances.shape[1])):
            total += distances[i, slot]
        means[i] = total / distances.shape[1]


@jit
def average(
    start: int, stop: int, values: np.ndarray, neighbors: np.ndarray, means: np.ndarray
) -> None:
    """Fill `means` for the points `start:stop`."""
    for i in range(start, stop):
        total = 0.0
        for slot in range(neighbors.shape[1]):
            total += values[np.uint32(neighbors[i, slot])]
        means[i] = total / neighbors.shape[1]


@jit
def find_parents(
    start: int,
    stop: int,
    distances: np.ndarray,
    neighbors: np.ndarray,
    mutual: np.ndarray,
    levels: np.ndarray,
    ids: np.ndarray,
    reach: int,
    parents: np.ndarray,
    steps: np.ndarray,
) -> None:
    """Fill `parents` and `steps` for the points `start:stop`."""
    for i in range(start, stop):
        any_mutual = False
        for slot in range(reach):
            if mutual[i, slot]:
                any_mutual = True
                break
        parents[i], steps[i] = i, 0.0
        for slot in range(reach):
            j = np.uint32(neighbors[i, slot])
            denser = levels[j] < levels[i] or (levels[j] == levels[i] and ids[j] < ids[i])
            if denser and (mutual[i, slot] or not any_mutual):
                parents[i], steps[i] = j, distances[i, slot]
                break


@jit
def sum_edges(
    start: int,
    stop: int,
    distances: np.ndarray,
    neighbors: np.ndarray,
    mutual: np.ndarray,
    spacing: np.ndarray,
    levels: np.ndarray,
    weights: np.ndarray,
    sharpness: float,
    one_way: float,
    floor: float,
    groups: np.ndarray,
    inner: np.ndarray,
    ends: np.ndarray,
    sums: np.ndarray,
) -> tuple[int, int]:
    """List the edges that leave their group, from the point `start` until `stop` or a full list.

    Returns the next point and the number of links. `inner[i]` gets the affinity of i's other edges.
    Points that are close in the order of the index cross the same borders, so most edges can be
    added to a recent link, which a hash table finds.
    """
    k, count = np.uint64(neighbors.shape[1]), 0
    step = CACHED_EDGES // neighbors.shape[1] + 1
    affinities = np.zeros(step * neighbors.shape[1] + LANES)
    leaving = np.empty((len(affinities), 3), np.uint32)  # place in `affinities`, point and slot
    bits = min(int(math.log2(len(ends))), _MOST_RECENT_BITS)
    recent = np.full(1 << bits, -1, np.int32)
    for first in range(start, stop, step):
        if count + step * neighbors.shape[1] > len(ends):
            return first, count
        rows, edge = (np.uint64(first), np.uint64(min(first + step, stop))), np.uint32(0)
        for i in range(*rows):
            rate = -sharpness / spacing[i]
            for slot in range(k):
                d = distances[i, slot]
                affinities[edge] = d * rate * (d / spacing[np.uint32(neighbors[i, slot])])
                edge = np.uint32(edge + 1)
        for offset in range(0, np.int64(edge), LANES):
            exponentiate(affinities, offset)

        edge = n_leaving = np.uint32(0)
        for i in range(*rows):
            kept = 0.0
            for slot in range(k):
                j = np.uint32(neighbors[i, slot])
                affinity = affinities[edge] * (1.0 if mutual[i, slot] else one_way) + floor
                if weights[i] * weights[j] != 1.0:
                    affinity *= math.sqrt(weights[i] * weights[j])
                stays, affinities[edge] = groups[j] == groups[i], affinity
                kept += affinity * (stays & (j != i))
                leaving[n_leaving, 0], leaving[n_leaving, 1], leaving[n_leaving, 2] = edge, i, slot
                edge, n_leaving = np.uint32(edge + 1), np.uint32(n_leaving + (not stays))
            inner[i] = kept

        for place in range(n_leaving):
            head, seat = leaving[place, 1], leaving[place, 2]
            tail, affinity = np.uint32(neighbors[head, seat]), affinities[leaving[place, 0]]
            level = max(0.5 * (levels[head] + levels[tail]), math.log(0.5 * distances[head, seat]))
            low, high = min(groups[head], groups[tail]), max(groups[head], groups[tail])
            spot = np.uint32(low * 0x9E3779B1 + high * 0x85EBCA77) >> (32 - bits)
            link = recent[spot]
            if link < 0 or ends[link, 0] != low or ends[link, 1] != high:
                link = recent[spot] = count
                ends[link, 0], ends[link, 1], sums[link, 0], sums[link, 1] = low, high, 0.0, 0.0
                count += 1
            sums[link, 0] += affinity
            sums[link, 1] += affinity * level
    return stop, count


@jit
def list_both_ways(neighbors: np.ndarray, starts: np.ndarray, targets: np.ndarray) -> None:
    """Fill `starts`, which holds zeros and has two more entries than there are points."""
    n, k = neighbors.shape
    for i in range(n):
        starts[i + 2] += k
        for slot in range(k):
            starts[neighbors[i, slot] + 2] += 1
    for i in range(n):
        starts[i + 2] += starts[i + 1]
    for i in range(n):
        for slot in range(k):
            j = neighbors[i, slot]
            targets[starts[i + 1]] = j
            starts[i + 1] += 1
            targets[starts[j + 1]] = i
            starts[j + 1] += 1


@jit
def step(
    start: int,
    stop: int,
    starts: np.ndarray,
    targets: np.ndarray,
    labels: np.ndarray,
    values: np.ndarray,
    tally: np.ndarray,
    new_labels: np.ndarray,
    new_values: np.ndarray,
) -> None:
    """Take one step for the points `start:stop`. `tally` holds a zero for each label."""
    for i in range(start, stop):
        first, last, best = starts[i], starts[i + 1], labels[i]
        most, total = 0, 0
        for edge in range(first, last):
            j = np.uint32(targets[np.uint64(edge)])
            total += values[j]
            most += values[j] * (labels[j] == best)
        if 2 * most <= total:
            for edge in range(first, last):
                tally[labels[targets[edge]]] += values[targets[edge]]
            most = -1
            for edge in range(first, last):
                label = labels[targets[edge]]
                if tally[label] > most or (tally[label] == most and label < best):
                    best, most = label, tally[label]
                tally[label] = 0
        new_labels[i], new_values[i] = best, most // (last - first)
