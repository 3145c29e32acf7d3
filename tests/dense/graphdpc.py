"""GraphDPC's primitives in plain Python, with dictionaries and loops."""

import math
from collections import defaultdict

import numpy as np


def parents(edges, ids, reach):
    found = []
    for i, row in enumerate(edges.neighbors[:, :reach]):
        slots = [slot for slot in range(reach) if edges.mutual[i, slot]] or range(reach)
        denser = [
            s for s in slots if (edges.levels[row[s]], ids[row[s]]) < (edges.levels[i], ids[i])
        ]
        found.append((row[denser[0]], edges.distances[i, denser[0]]) if denser else (i, 0.0))
    return [np.array(column) for column in zip(*found, strict=True)]


def links(edges, groups):
    """Return {(low, high): (cut, border)}, and each point's affinity within its group."""
    found, inner = defaultdict(lambda: np.zeros(2)), np.zeros(len(groups))
    s, w, levels = edges.spacing, edges.weights, edges.levels
    for (i, slot), j in np.ndenumerate(edges.neighbors):
        d, share = edges.distances[i, slot], 1 if edges.mutual[i, slot] else edges.one_way
        affinity = math.exp(-edges.sharpness * d**2 / (s[i] * s[j])) * share + edges.floor
        affinity *= math.sqrt(w[i] * w[j]) * (i != j)
        if groups[i] == groups[j]:
            inner[i] += affinity
        else:
            level = max((levels[i] + levels[j]) / 2, math.log(d / 2))
            found[min(groups[i], groups[j]), max(groups[i], groups[j])] += (
                affinity,
                affinity * level,
            )
    return dict(found), inner


def contract(found, groups):
    summed = defaultdict(lambda: np.zeros(2))
    for (a, b), sums in found.items():
        if groups[a] != groups[b]:
            summed[min(groups[a], groups[b]), max(groups[a], groups[b])] += sums
    return dict(summed)


def merge(found, totals, fixed, rule):
    """Return {the leaves under a merge: (cut, border, score)}, for links that have no ties."""
    leaves, totals, fixed = [{g} for g in range(len(totals))], list(totals), list(fixed)
    merges = {}
    while True:
        scores, best = {}, {}
        for (a, b), (cut, border) in found.items():
            if not (fixed[a] and fixed[b]):
                smaller, larger = sorted([totals[a][1], totals[b][1]])
                valley = (
                    border / cut - (totals[a][2] / totals[a][0] + totals[b][2] / totals[b][0]) / 2
                )
                closeness = math.log(cut / (smaller * larger**rule.power))
                scores[a, b] = closeness - rule.valley_cost * valley
        for link in sorted(scores, key=scores.get):
            best[link[0]] = best[link[1]] = link
        pairs = [link for link in scores if best[link[0]] == best[link[1]]]
        if not pairs:
            return merges
        groups = list(range(len(totals)))
        for a, b in pairs:
            groups[a] = groups[b] = len(totals)
            leaves.append(leaves[a] | leaves[b])
            totals.append(totals[a] + totals[b])
            fixed.append(fixed[a] or fixed[b])
            merges[frozenset(leaves[-1])] = (*found[a, b], scores[a, b])
        found = contract(found, groups)


def walk(neighbors, labels, values):
    rows = [list(row) for row in neighbors]
    for (i, _), j in np.ndenumerate(neighbors):
        rows[j].append(i)
    tallies = [np.bincount(labels[row], values[row]).astype(np.int64) for row in rows]
    return (
        np.array([tally.argmax() for tally in tallies]),
        np.array([tally.max() // len(row) for tally, row in zip(tallies, rows, strict=True)]),
    )


def likeliest(points, labels, models):
    padded, picked = np.pad(points, [(0, 0), (0, 3 - points.shape[1])]), []
    for x, own in zip(padded, labels, strict=True):
        scores = {
            c: models.offsets[c] - np.sum((models.factors[c] @ (x - models.means[c])) ** 2) / 2
            for c in [own, *models.rivals[models.starts[own] : models.starts[own + 1]]]
        }
        picked.append(max(scores, key=scores.get))
    return np.array(picked)
