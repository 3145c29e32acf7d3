"""Compiled passes that fit Gaussians to clusters of up to three columns, and score them."""

import numpy as np

from cpu_fallback.jit import helper, jit

_LONGEST_RUN = 256


@helper
def _point(points: np.ndarray, i: int | np.uint64) -> tuple[float, float, float]:
    d = points.shape[1]
    return points[i, 0], points[i, 1] if d > 1 else 0.0, points[i, 2] if d > 2 else 0.0


@jit
def add_moments(
    points: np.ndarray,
    weights: np.ndarray,
    labels: np.ndarray,
    totals: np.ndarray,
    means: np.ndarray,
    covariances: np.ndarray,
) -> None:
    """Fill three arrays of zeros. Means count from the first point: an offset would swamp them."""
    x0, y0, z0 = _point(points, np.uint64(0))
    for i in range(np.uint64(len(points))):
        (x, y, z), c, weight = _point(points, i), np.uint32(labels[i]), weights[i]
        totals[c] += weight
        means[c, 0] += weight * (x - x0)
        means[c, 1] += weight * (y - y0)
        means[c, 2] += weight * (z - z0)
    for label in range(len(totals)):
        totals[label] = max(totals[label], 1e-100)
        for column in range(3):
            means[label, column] /= totals[label]
    for i in range(np.uint64(len(points))):
        (x, y, z), c = _point(points, i), np.uint32(labels[i])
        x, y, z = x - x0 - means[c, 0], y - y0 - means[c, 1], z - z0 - means[c, 2]
        share = weights[i] / totals[c]
        covariances[c, 0, 0] += share * x * x
        covariances[c, 1, 0] += share * y * x
        covariances[c, 1, 1] += share * y * y
        covariances[c, 2, 0] += share * z * x
        covariances[c, 2, 1] += share * z * y
        covariances[c, 2, 2] += share * z * z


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
    run, most = np.empty((3, _LONGEST_RUN)), np.empty(_LONGEST_RUN)
    while start < stop:  # a run of one label has one list of rivals, and so suits vector loops
        own, size = labels[start], 0
        while size < _LONGEST_RUN and start + size < stop and labels[start + size] == own:
            run[0, size], run[1, size], run[2, size] = _point(points, np.uint64(start + size))
            most[size], picked[start + size], size = -np.inf, own, size + 1
        best = picked[start : start + size]
        for place in range(starts[own] - 1, starts[own + 1]):
            c = own if place < starts[own] else rivals[place]
            _challenge(run, most, best, c, means[c], factors[c], offsets[c])
        start += size


@helper
def _challenge(
    run: np.ndarray,
    most: np.ndarray,
    best: np.ndarray,
    label: int,
    mean: np.ndarray,
    factor: np.ndarray,
    offset: float,
) -> None:
    """Give a label to the points of a run that its model scores higher than the best so far."""
    (x0, y0, z0), xx, yx, yy = (mean[0], mean[1], mean[2]), factor[0, 0], factor[1, 0], factor[1, 1]
    zx, zy, zz = factor[2, 0], factor[2, 1], factor[2, 2]
    for i in range(np.uint64(len(best))):
        x, y, z = run[0, i] - x0, run[1, i] - y0, run[2, i] - z0
        u, v, w = xx * x, yx * x + yy * y, zx * x + zy * y + zz * z
        score = offset - 0.5 * (u * u + v * v + w * w)
        wins = score > most[i] + 1e-6
        most[i], best[i] = (
            max(most[i], score if wins else -np.inf),
            best[i] + wins * (label - best[i]),
        )
