"""The number of clusters, read from the gaps between sorted decision scores."""

import numpy as np

from gpudpc.backend import Array, Backend
from gpudpc.methods.clustering import rounded


def count_from_scores(backend: Backend, scores: Array) -> int:
    """Return how many of the highest scores stand clear of the rest: 1 to `len(scores)`.

    `scores` holds one finite float64 value for each candidate peak, in any order. Neither their
    order nor their unit matters.
    """
    positive = backend.xp.sort(rounded(backend, scores[scores > 0]))
    top = backend.to_host(positive[len(positive) // 2 :])[::-1]
    if len(top) < 3:
        return 1
    gaps = np.log(top[:-1] / top[1:])
    return int(np.argmax(gaps * np.sqrt(np.arange(len(gaps)) + 0.25))) + 1
