"""Quantiles and moments of the distances between rows, without holding those distances.

A point of weight w stands for w rows, so two points make w · w' pairs, and a point makes
w (w − 1) / 2 pairs with itself at distance 0. Samples are drawn by id, never by position.
"""

import math
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

from gpudpc.backend import Array
from gpudpc.index import Index
from gpudpc.methods.radius.selection import Batch, select, select_near

EXACT_POINTS = 20_000  # up to here every pair counts; above, a sample does
FEW_COLUMNS = 3

_PAIR_BYTES = 64  # scratch for one pair of a tile
_KEPT_PER_POINT = 32
_TILE_SIDE = 512
_FEWEST_TILES = 128
_SAMPLED_HITS = 200_000  # pairs below an estimated quantile; its error is then about 0.3%
_SAMPLED_QUERIES = 40_000


def sample(index: Index, weights: Array, count: int) -> tuple[Array, Array]:
    """Draw `count` positions, evenly over the ids, and the weight that each stands for.

    Half of the chance goes by weight, so neither heavy nor light points are missed.
    """
    backend, xp, by_id = index.backend, index.backend.xp, index.by_id
    chances = 1.0 + weights / weights.mean()
    ends = xp.cumsum(chances[by_id])
    rng = np.random.default_rng(0)
    marks = backend.asarray((rng.permutation(count) + rng.random(count)) / count) * ends[-1]
    drawn = by_id[xp.minimum(xp.searchsorted(ends, marks), index.size - 1)]
    return drawn, weights[drawn] / chances[drawn]


def pair_counts(weights: Array) -> tuple[float, float]:
    """Count the pairs of rows within points, and between points."""
    within = (weights * (weights - 1)).clip(0).sum() / 2
    between = (weights * (weights.sum() - weights)).sum() / 2
    return float(within), float(between)


def distance_quantile(index: Index, weights: Array, quantile: float) -> float:
    """Return the ⌈quantile · N − 1e-9⌉-th smallest of the N distances between rows."""
    within, between = pair_counts(weights)
    wanted = quantile * (within + between)
    wanted -= 1e-9 * min(wanted, 1.0)
    if wanted <= within:
        return 0.0
    share = min((wanted - within) / between, 1.0)
    n_tiles = max(_FEWEST_TILES, math.ceil(_SAMPLED_HITS / share / _TILE_SIDE**2))
    room, target = _room(index.size), wanted - within
    if index.size <= EXACT_POINTS and few_columns(index):
        find = partial(select_near, index, weights, index.positions(), weights / 2, target)
    elif index.size <= EXACT_POINTS:
        find = partial(select, index.backend, partial(_all_pairs, index, weights), target)
    elif few_columns(index) or n_tiles * _TILE_SIDE**2 > _SAMPLED_QUERIES * index.size:
        queries, shares = sample(index, weights, _SAMPLED_QUERIES)
        total = float((shares * (weights.sum() - weights[queries])).sum())
        find = partial(select_near, index, weights, queries, shares, share * total)
    else:
        tiles, total = _sampled_tiles(index, weights, n_tiles, _TILE_SIDE)
        find = partial(select, index.backend, tiles, share * total)
    found = (find(low, high, room) for low, high in _brackets(index, weights, share))
    return next(radius for radius in found if radius is not None)


def mean_and_kurtosis(index: Index, weights: Array) -> tuple[float, float]:
    """Return the mean of the distances between rows, and their m₄ / m₂². Needs two points."""
    within, between = pair_counts(weights)
    # Powers are taken around a typical distance, in its units, so that none cancels or overflows.
    typical = next(_brackets(index, weights, 0.5))[0] or 1.0
    if index.size > EXACT_POINTS:
        batches = _sampled_tiles(index, weights, _FEWEST_TILES, _TILE_SIDE)[0]()
    else:
        batches = _all_pairs(index, weights)
    sums = index.backend.xp.zeros(5)
    for distances, terms in batches:
        apart = distances / typical - 1.0
        for power in range(5):
            sums[power] += terms.sum()
            terms *= apart
    sums = index.backend.to_host(sums)
    raw = (sums / sums[0] * between + within * (-1.0) ** np.arange(5)) / (within + between)
    mean = raw[1]
    second = raw[2] - mean**2
    fourth = raw[4] - 4 * mean * raw[3] + 6 * mean**2 * raw[2] - 3 * mean**4
    kurtosis = fourth / second**2 if second > 1e-24 else 1.0  # 1 is the least that it can be
    return float(typical * (1.0 + mean)), max(float(kurtosis), 1.0)


def few_columns(index: Index) -> bool:
    """Tell whether a search within a radius costs about as much as the pairs that it finds."""
    return index.dimension is not None and index.dimension <= FEW_COLUMNS


def radius_bytes(n_points: int) -> int:
    """Bound the memory per point that choosing a radius takes, less its tiles."""
    return 96 + 2 * 16 * _room(n_points) // n_points


def _room(n_points: int) -> int:
    """Return how many pairs may be kept between two passes."""
    return _KEPT_PER_POINT * min(n_points, EXACT_POINTS)


def _tile(index: Index, rows: Batch, columns: Batch, counted: Array) -> Batch:
    products = rows[1][:, None] * columns[1]
    products *= counted
    return index.distances(rows[0], columns[0]).ravel(), products.ravel()


def _all_pairs(index: Index, weights: Array) -> Iterator[Batch]:
    """Yield each pair of points once."""
    positions, start = index.positions(), 0
    while start < index.size - 1:
        step = index.backend.batch_size(_PAIR_BYTES * (index.size - start))
        rows, columns = positions[start : start + step], positions[start + 1 :]
        later = rows[:, None] < columns
        yield _tile(index, (rows, weights[rows]), (columns, weights[columns]), later)
        start += step


def _sampled_tiles(
    index: Index, weights: Array, n_tiles: int, side: int
) -> tuple[Callable[[], Iterator[Batch]], float]:
    """Return a source of square tiles between sampled points, and the weight to expect."""
    drawn, shares = (
        x.reshape(n_tiles, 2, side) for x in sample(index, weights, n_tiles * 2 * side)
    )
    step = index.backend.batch_size(_PAIR_BYTES * side)

    def tiles() -> Iterator[Batch]:
        for tile in range(n_tiles):
            columns = drawn[tile, 1], shares[tile, 1]
            for start in range(0, side, step):
                rows = drawn[tile, 0, start : start + step], shares[tile, 0, start : start + step]
                yield _tile(index, rows, columns, rows[0][:, None] != columns[0])

    # The chances add up to 2n, and a tile can hold each pair of points either way round.
    return tiles, n_tiles * (side / (2 * index.size)) ** 2 * 2 * pair_counts(weights)[1]


def _brackets(index: Index, weights: Array, share: float) -> Iterator[tuple[float, float]]:
    """Yield ever wider ranges that should hold a quantile of the pairs between points."""
    side = min(max(256, math.isqrt(index.size)), 4 * index.size)
    tiles, total = _sampled_tiles(index, weights, 1, side)

    def pilot(part: float) -> float:
        return select(index.backend, tiles, part * total, 0, math.inf, _room(index.size)) or 0.0

    margin = 3 * math.sqrt(share / side**2 + share**2 / side) + 3 / side**2
    while True:
        yield (
            pilot(share - margin) if share > margin else 0.0,
            pilot(share + margin) if share + margin < 1 else math.inf,
        )
        margin *= 3
