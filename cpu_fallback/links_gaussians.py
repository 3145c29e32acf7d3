"""Compiled passes that fit Gaussians to clusters of up to three columns, and score them."""

import numpy as np

from cpu_fallback.jit import helper, jit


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
    for i in range(np.uint64(start), np.uint64(stop)):
        x, y, z = _point(points, i)
        own = best = np.uint32(labels[i])
        most = offsets[own] + _score(x, y, z, means, factors, own)
        for place in range(starts[own], starts[own + 1]):
            rival = np.uint32(rivals[np.uint64(place)])
            score = offsets[rival] + _score(x, y, z, means, factors, rival)
            if score > most + 1e-6:
                best, most = rival, score
        picked[i] = best
