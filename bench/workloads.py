"""Generated data with known labels. Each function returns shuffled float32 rows, and labels."""

from collections.abc import Callable

import numpy as np

Workload = tuple[np.ndarray, np.ndarray]
N_CLUSTERS = 100
_BLOCK = 1 << 16


def _around(centres: np.ndarray, n: int, rng: np.random.Generator) -> Workload:
    labels = rng.permutation(n).astype(np.int32) % len(centres)
    X = rng.standard_normal((n, centres.shape[1]), np.float32)
    for start in range(0, n, _BLOCK):
        X[start : start + _BLOCK] += centres[labels[start : start + _BLOCK]]
    return X, labels


def _centres(d: int, rng: np.random.Generator) -> np.ndarray:
    if d > 3:
        return rng.standard_normal((N_CLUSTERS, d)) * 8.4 / np.sqrt(d)
    side = int(np.ceil(N_CLUSTERS ** (1 / d) - 1e-9))
    return 6.0 * np.stack(np.unravel_index(np.arange(N_CLUSTERS), (side,) * d), axis=1)


def blobs(n: int, d: int = 2, seed: int = 0) -> Workload:
    """100 unit Gaussians of equal size: on a grid up to 3 columns, at random centres above."""
    rng = np.random.default_rng(seed)
    return _around(_centres(d, rng), n, rng)


def embeddings(n: int, d: int = 128, seed: int = 0) -> Workload:
    """100 unit Gaussians in 24 dimensions, mapped at random to d columns, with noise."""
    rng = np.random.default_rng(seed)
    latent, labels = _around(rng.standard_normal((N_CLUSTERS, 24)) * 1.5, n, rng)
    mapping = (rng.standard_normal((24, d)) / np.sqrt(24)).astype(np.float32)
    X = rng.standard_normal((n, d), np.float32)
    X *= 0.3
    for start in range(0, n, _BLOCK):
        X[start : start + _BLOCK] += latent[start : start + _BLOCK] @ mapping
    return X, labels


def thin(n: int, d: int = 2, seed: int = 0) -> Workload:
    """100 parallel streaks, each 100 times as long as it is wide, at a slant to the axes."""
    rng = np.random.default_rng(seed)
    X, labels = _around(np.zeros((N_CLUSTERS, d)), n, rng)
    X[:, 0] = rng.uniform(0, 400, n)
    X[:, 1] += 10 * labels
    return X @ np.linalg.qr(rng.standard_normal((d, d)))[0].astype(np.float32), labels


def heavy_tails(n: int, d: int = 2, seed: int = 0) -> Workload:
    """100 clusters that follow Student's t with 2 degrees of freedom."""
    rng = np.random.default_rng(seed)
    X, labels = _around(np.zeros((N_CLUSTERS, d)), n, rng)
    X /= np.sqrt(rng.chisquare(2, (n, 1)) / 2)
    X += 4 * _centres(d, rng)[labels]
    return X, labels


def duplicates(n: int, d: int = 2, seed: int = 0) -> Workload:
    """`blobs` rounded to tenths, so that many rows and distances are equal."""
    X, labels = blobs(n, d, seed)
    return X.round(1), labels


def sorted_rows(n: int, d: int = 2, seed: int = 0) -> Workload:
    """`blobs`, sorted by the first column."""
    X, labels = blobs(n, d, seed)
    order = np.argsort(X[:, 0])
    return X[order], labels[order]


def outlier(n: int, d: int = 2, seed: int = 0) -> Workload:
    """`blobs` with one row a million times farther out than the rest."""
    X, labels = blobs(n, d, seed)
    X[0] = 1e6 * np.abs(X).max()
    return X, labels


WORKLOADS: dict[str, Callable[..., Workload]] = {
    make.__name__: make
    for make in (blobs, embeddings, thin, heavy_tails, duplicates, sorted_rows, outlier)
}
