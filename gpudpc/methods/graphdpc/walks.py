"""Refine clusters in many dimensions, where one micro-cluster often holds points of several."""

import numpy as np

from gpudpc.backend import Array, Backend

_STEPS = 4
# Later rounds move few points, so a large job does without them.
_ROUNDS, _ROUNDS_AT_SIZE, _LARGE = 8, 4, 50_000
_SIZE_POWER = 0.5  # without it the largest clusters would swallow the rest
_UNIT = 2.0**30  # values are integers, so that sums do not depend on their order


def walk_labels(
    backend: Backend, weights: Array, neighbors: Array, labels: Array, peaks: Array
) -> Array:
    """Give each point the label that a short random walk from it most often ends in."""
    xp, k = backend.xp, len(peaks)
    starts, targets = backend.links.both_ways(neighbors)
    for _ in range(_ROUNDS if len(labels) < _LARGE else _ROUNDS_AT_SIZE):
        sizes = backend.to_host(backend.segment_sum(weights, labels, k))
        votes = np.ceil(_UNIT * np.round((sizes.min() / sizes) ** _SIZE_POWER, 6) + 1)
        moved, values = labels, backend.asarray(votes, np.int64)[labels]
        for _ in range(_STEPS):
            moved, values = backend.links.walk(starts, targets, moved, values, k)
        moved[peaks] = xp.arange(k, dtype=np.int32)
        if bool((moved == labels).all()):
            break
        labels = moved
    return labels
