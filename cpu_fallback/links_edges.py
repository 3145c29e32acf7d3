"""Compiled passes over each point's neighbours, for GraphDPC."""

import math

import numpy as np

from cpu_fallback.jit import helper, jit

# Points that are close in the order of the index cross the same borders, so most edges can be
# added to one of the last few links.
_RECENT_LINKS = 8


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
) -> int:
    """List the edges of the points `start:stop` that leave their group, and return how many.

    `inner[i]` gets the affinity of i's other edges.
    """
    count = 0
    for i in range(start, stop):
        own, kept, rate = groups[i], 0.0, sharpness / spacing[i]
        for slot in range(neighbors.shape[1]):
            j, d = np.uint32(neighbors[i, slot]), distances[i, slot]
            if j == i:
                continue
            affinity = math.exp(-(d * rate) * (d / spacing[j]))
            affinity = affinity * (1.0 if mutual[i, slot] else one_way) + floor
            affinity *= math.sqrt(weights[i] * weights[j])
            if groups[j] == own:
                kept += affinity
                continue
            level = max(0.5 * (levels[i] + levels[j]), math.log(0.5 * d))
            low, high = min(own, groups[j]), max(own, groups[j])
            link, oldest = count - 1, max(0, count - _RECENT_LINKS)
            while link >= oldest and (ends[link, 0] != low or ends[link, 1] != high):
                link -= 1
            if link < oldest:
                link, count = count, count + 1
                ends[link, 0], ends[link, 1], sums[link, 0], sums[link, 1] = low, high, 0.0, 0.0
            sums[link, 0] += affinity
            sums[link, 1] += affinity * level
        inner[i] = kept
    return count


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


@helper
def _score(
    x: float, y: float, z: float, means: np.ndarray, factors: np.ndarray, c: np.uint32
) -> float:
    x, y, z = x - means[c, 0], y - means[c, 1], z - means[c, 2]
    u = factors[c, 0, 0] * x
    v = factors[c, 1, 0] * x + factors[c, 1, 1] * y
    w = factors[c, 2, 0] * x + factors[c, 2, 1] * y + factors[c, 2, 2] * z
    return -0.5 * (u * u + v * v + w * w)


@jit
def pick_likeliest(
    start: int,
    stop: int,
    points: np.ndarray,
    labels: np.ndarray,
    means: np.ndarray,
    factors: np.ndarray,
    offsets: np.ndarray,
    starts: np.ndarray,
    rivals: np.ndarray,
    picked: np.ndarray,
) -> None:
    """Fill `picked` for the points `start:stop`."""
    d = points.shape[1]
    for i in range(start, stop):
        x, y, z = points[i, 0], points[i, 1] if d > 1 else 0.0, points[i, 2] if d > 2 else 0.0
        own = best = np.uint32(labels[i])
        most = offsets[own] + _score(x, y, z, means, factors, own)
        for place in range(starts[own], starts[own + 1]):
            rival = np.uint32(rivals[np.uint64(place)])
            score = offsets[rival] + _score(x, y, z, means, factors, rival)
            if score > most + 1e-6:
                best, most = rival, score
        picked[i] = best
