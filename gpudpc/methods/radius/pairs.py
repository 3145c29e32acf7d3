"""Quantiles and moments of the distances between rows, without holding those distances.

A point of weight w stands for w rows, so two points make w · w' pairs, and a point makes
w (w − 1) / 2 pairs with itself at distance 0. Samples are drawn by id, never by position.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from typing import TypeAlias

import numpy as np

from gpudpc.backend import Array, Backend
from gpudpc.index import Index
from gpudpc.methods.clustering import inverse

EXACT_POINTS = 20_000  # up to here every pair counts; above, a sample does
FEW_COLUMNS = 3

Batch: TypeAlias = tuple[Array, Array]  # distances, and the weight of each
Stream: TypeAlias = Callable[[float], Iterable[Batch]]  # holds every distance up to its argument

_PAIR_BYTES = 64  # scratch for one pair of a tile
_KEPT_PER_POINT = 64  # pairs that may be kept between two passes, up to EXACT_POINTS
_BIN_BITS = 12
_TILE_SIDE = 512
_FEWEST_TILES = 128
_SAMPLED_HITS = 200_000  # pairs below an estimated quantile; its error is then about 0.3%
_SAMPLED_QUERIES = 40_000
_LISTING_COST = 8  # a pair that a tree lists, in pairs of a tile


def sample(index: Index, weights: Array, count: int) -> tuple[Array, Array]:
    """Draw `count` positions, evenly over the ids, and the weight that each stands for.

    Half of the chance goes by weight, so neither heavy nor light points are missed.
    """
    backend, xp = index.backend, index.backend.xp
    by_id = inverse(backend, index.ids)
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
    if index.size > EXACT_POINTS:
        stream, total = _sampled_stream(index, weights, share)
        target = share * total
    elif share * _LISTING_COST < 0.5 and few_columns(index):
        stream = _near_pairs(index, weights, index.positions(), weights / 2)
        target = wanted - within
    else:
        stream, target = lambda _: _all_pairs(index, weights), wanted - within

    brackets = _brackets(index, weights, share)
    while (found := _select(index.backend, stream, target, *next(brackets), index.size)) is None:
        continue
    return found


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
    kept = 2 * 16 * _KEPT_PER_POINT * min(n_points, EXACT_POINTS)
    return 64 + kept // n_points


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


def _near_pairs(index: Index, weights: Array, queries: Array, shares: Array) -> Stream:
    """Stream the pairs from each query, which weighs its share, to the points near it."""

    def stream(limit: float) -> Iterator[Batch]:
        for places, found, distances in index.within(queries, math.nextafter(limit, math.inf)):
            yield distances, shares[places] * weights[found]

    return stream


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


def _sampled_stream(index: Index, weights: Array, share: float) -> tuple[Stream, float]:
    """Return the cheaper sample that can show this share of the pairs, and its total weight."""
    n_pairs = _SAMPLED_HITS / share
    listed = _LISTING_COST * share if few_columns(index) else 1.0
    if n_pairs < _SAMPLED_QUERIES * index.size * listed:
        n_tiles = max(_FEWEST_TILES, math.ceil(n_pairs / _TILE_SIDE**2))
        tiles, total = _sampled_tiles(index, weights, n_tiles, _TILE_SIDE)
        return lambda _: tiles(), total
    queries, shares = sample(index, weights, _SAMPLED_QUERIES)
    total = float((shares * (weights.sum() - weights[queries])).sum())
    return _near_pairs(index, weights, queries, shares), total


def _brackets(index: Index, weights: Array, share: float) -> Iterator[tuple[float, float]]:
    """Yield ever wider ranges that should hold a quantile of the pairs between points."""
    side = min(max(256, math.isqrt(index.size)), 4 * index.size)
    tiles, total = _sampled_tiles(index, weights, 1, side)

    def pilot(part: float) -> float:
        return _select(index.backend, lambda _: tiles(), part * total, 0, math.inf, index.size) or 0

    margin = 3 * math.sqrt(share / side**2 + share**2 / side) + 3 / side**2
    while True:
        yield (
            pilot(share - margin) if share > margin else 0.0,
            pilot(share + margin) if share + margin < 1 else math.inf,
        )
        margin *= 3


def _select(
    backend: Backend, stream: Stream, target: float, low: float, high: float, n_points: int
) -> float | None:
    """Find the least distance up to which pairs weigh `target`, or None if it is not in low..high.

    Floats that are not negative have the order of their bits, so each pass narrows the range by a
    histogram of those. The stream is read again only while the range holds too much to keep.
    """
    first, last = (int(end) for end in np.array([low, high], np.float64).view(np.int64))
    room = _KEPT_PER_POINT * min(n_points, EXACT_POINTS)
    kept: list[Batch] | None = None
    bracketed = False
    while True:
        shift = max(0, (last - first).bit_length() - _BIN_BITS)
        n_bins = ((last - first) >> shift) + 1
        batches = stream(_from_bits(last)) if kept is None else kept
        histogram, below, n_inside, kept = backend.xp.zeros(n_bins), 0.0, 0, []
        for distances, weights in batches:
            bits = (distances + 0.0).view(np.int64)
            below += float((weights * (bits < first)).sum())
            inside = backend.xp.flatnonzero((bits >= first) & (bits <= last))
            bins = ((bits[inside] - first) >> shift).astype(np.int32)
            histogram += backend.segment_sum(weights[inside], bins, n_bins)
            n_inside += len(inside)
            if n_inside <= room:
                kept.append((distances[inside], weights[inside]))
        sums, rest = backend.to_host(histogram).cumsum(), target - below
        if not bracketed and ((rest <= 0 < low) or (rest > sums[-1] and high < math.inf)):
            return None
        bracketed = True
        # Rounding may put the target just outside the range: take the nearest bin with pairs.
        first += int(np.searchsorted(sums, min(max(rest, math.ulp(0)), sums[-1]))) << shift
        last = min(last, first + (1 << shift) - 1)
        if first == last:
            return _from_bits(first)
        if n_inside <= room:
            target = rest
        else:
            kept = None


def _from_bits(bits: int) -> float:
    return float(np.int64(bits).view(np.float64))
