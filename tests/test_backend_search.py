"""The contract of the tree and of the scan, on every backend, against sorting all distances."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gpudpc.backend import Search
from tests.test_backend import squared_distances


def with_outlier(points, factor):
    points[len(points) // 2] *= factor
    return points


PER_QUERY = ("queries", "own", "squared", "positions")
SHAPES = {
    "normal": lambda rng, n, d: rng.normal(size=(n, d)),
    "ties": lambda rng, n, d: rng.integers(3, size=(n, d)).astype(float),
    "equal": lambda rng, n, d: np.ones((n, d)),
    "offset": lambda rng, n, d: rng.normal(4e5, 1, (n, d)),
    "tiny": lambda rng, n, d: rng.normal(size=(n, d)) * 1e-30,
    "huge": lambda rng, n, d: rng.normal(size=(n, d)) * 1e30,
    "outlier": lambda rng, n, d: with_outlier(rng.normal(size=(n, d)), 1e6),
    "tight clumps": lambda rng, n, d: (
        rng.normal(size=(5, d))[rng.integers(5, size=n)] + rng.normal(size=(n, d)) * 1e-4
    ),
    "many scales": lambda rng, n, d: rng.normal(size=(n, d)) * 10 ** rng.uniform(-6, 6, (n, 1)),
    "line": lambda rng, n, d: np.sort(rng.random((n, 1)), axis=0) * rng.normal(size=d),
}


@pytest.fixture(autouse=True)
def batches_in_small_trees(monkeypatch):
    monkeypatch.setattr("cpu_fallback.tree._FEWEST_LEAVES", 0)


def new_search(rng, points, k, kind):
    """Return a search on the host: for all points, or for new rows, or with a filter or a bound."""
    n, nothing = len(points), np.empty(0, np.int32)
    own, keys, low, high = np.arange(n), nothing, nothing, nothing
    queries, bound = points, np.inf
    if kind == "new":
        own = np.full(53, -1)
        queries = (points[rng.integers(n, size=53)] + points[rng.integers(n, size=53)]) / 2
    if kind == "beside":  # as many new rows as points, which a tree may take in batches
        own, queries = np.full(n, -1), (3 * points + np.roll(points, 1, axis=0)) / 4
    if kind in ("filtered", "bounded"):
        own = rng.integers(n, size=75)
        queries = points[own]
    if kind == "filtered":
        keys = np.where(rng.random(n) < 0.3, -1, np.arange(n) // 40)
        low, high = rng.integers(-1, 3, 75), rng.integers(-1, n // 40 + 2, 75)
    if kind == "bounded":  # a distance that occurs, so that strictness shows
        bound = np.sort(squared_distances(queries[:1], points)[0])[min(n - 1, 4)]
    integers = (x.astype(np.int32) for x in (own, rng.permutation(n), keys, low, high))
    shape = (len(own), k)
    return Search(queries, *integers, np.full(shape, bound), np.full(shape, -1, np.int32))


def completed(search, points):
    squared, positions = search.squared.copy(), search.positions.copy()
    for i, apart in enumerate(squared_distances(search.queries, points)):
        allowed = (apart < squared[i, -1]) & (np.arange(len(points)) != search.own[i])
        if len(keys := search.keys):
            allowed &= (keys >= 0) & ((keys < search.low[i]) | (keys > search.high[i]))
        order = np.lexsort((search.ties, apart))
        best = order[allowed[order]][: squared.shape[1]]
        squared[i, : len(best)], positions[i, : len(best)] = apart[best], best
    return search._replace(squared=squared, positions=positions)


def upload(backend, search):
    return Search(*(backend.asarray(x.copy()) for x in search))


def assert_same_search(backend, actual, expected):
    for name, got, wanted in zip(Search._fields, actual, expected, strict=True):
        assert_array_equal(backend.to_host(got), wanted, name, strict=True)


def in_tree_order(backend, points):
    return points[backend.to_host(backend.tree_order(backend.asarray(points)))]


def check_tree(backend, rng, points, k):
    tree = backend.tree(backend.asarray(points))
    for kind in ("all", "new", "beside", "filtered", "bounded"):
        search = new_search(rng, points, k, kind)
        sent = upload(backend, search)
        tree.search(sent, tree.key_ranges(sent.keys))
        assert_same_search(backend, sent, completed(search, points))


def check_scan(backend, rng, points, k, block_size):
    for kind in ("all", "new", "filtered", "bounded"):
        search = new_search(rng, points, k, kind)
        sent = upload(backend, search)
        for rows in np.array_split(rng.permutation(len(search.own)).astype(np.int32), 2):
            for start in rng.permutation(range(0, len(points), block_size)).tolist():
                block = backend.asarray(points[start : start + block_size])
                backend.scan(sent, backend.asarray(rows), block, start)
        assert_same_search(backend, sent, completed(search, points))


@pytest.mark.parametrize("shape", SHAPES)
def test_tree_search_on_awkward_shapes(backend, shape):
    rng = np.random.default_rng(1)
    check_tree(backend, rng, in_tree_order(backend, SHAPES[shape](rng, 600, 3)), 10)


def test_a_batch_that_needs_very_many_leaves(backend):
    rng = np.random.default_rng(8)
    points = rng.normal(size=(2600, 2))  # in no order, so that every box holds every query
    search = new_search(rng, points, 4, "all")
    search = search._replace(**{name: getattr(search, name)[:40] for name in PER_QUERY})
    sent, tree = upload(backend, search), backend.tree(backend.asarray(points))
    tree.search(sent, tree.key_ranges(sent.keys))
    assert_same_search(backend, sent, completed(search, points))


@pytest.mark.parametrize(
    ("n", "d", "k"),
    [(1, 2, 1), (2, 2, 3), (16, 2, 12), (17, 1, 1), (257, 2, 13), (300, 2, 32), (300, 8, 70)],
)
def test_tree_search_at_any_size_and_in_any_order(backend, n, d, k):
    rng = np.random.default_rng(2)
    points = rng.integers(12, size=(n, d)) / 7
    check_tree(backend, rng, points, k)
    check_tree(backend, rng, in_tree_order(backend, points), k)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("d", [26, 58])
def test_scan_is_exact_on_awkward_shapes(backend, shape, dtype, d):
    rng = np.random.default_rng(3)
    check_scan(backend, rng, SHAPES[shape](rng, 500, d).astype(dtype), 5, 400)


@pytest.mark.parametrize(
    ("n", "d", "k", "block_size"),
    [
        (1, 3, 1, 1),
        (9, 1, 12, 1),
        (700, 2, 1, 700),
        (300, 40, 70, 128),
        (400, 49, 9, 400),
        (150, 700, 3, 150),
    ],
)
def test_scan_at_any_size(backend, n, d, k, block_size):
    rng = np.random.default_rng(4)
    check_scan(backend, rng, rng.normal(size=(n, d)).astype(np.float32), k, block_size)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("shape", ["normal", "ties", "offset"])
def test_rerank_keeps_the_nearest_of_each_shortlist(backend, shape, dtype):
    rng = np.random.default_rng(7)
    queries, points = np.split(SHAPES[shape](rng, 150, 21).astype(dtype), [60])
    shortlist = np.array([rng.permutation(90)[:9] for _ in queries], np.int32)
    shortlist[rng.random(shortlist.shape) < 0.3] = -1
    ties = rng.permutation(90).astype(np.int32)
    apart = np.take_along_axis(squared_distances(queries, points), shortlist, axis=1)
    apart[shortlist < 0] = np.inf
    best = np.lexsort((ties[shortlist], apart))[:, :6]
    found = backend.rerank(*map(backend.asarray, (queries, points, shortlist, ties)), 6)
    for part, expected in zip(found, (apart, shortlist), strict=True):
        assert_array_equal(backend.to_host(part), np.take_along_axis(expected, best, axis=1))


def test_searches_with_no_queries_do_nothing(backend):
    points = np.random.default_rng(5).normal(size=(20, 2))
    search = new_search(np.random.default_rng(5), points, 2, "all")
    sent = upload(backend, search)
    backend.scan(sent, sent.own[:0], sent.queries, 0)
    rows = {name: getattr(sent, name)[:0] for name in PER_QUERY}
    tree = backend.tree(sent.queries)
    tree.search(sent._replace(**rows), tree.key_ranges(sent.keys))
    assert_same_search(backend, sent, search)


@pytest.mark.parametrize("bound", [0, 1, 5, np.inf])
@pytest.mark.parametrize(("n", "d", "m"), [(1, 2, 1), (40, 2, 0), (700, 2, 200), (300, 3, 300)])
def test_sums_and_lists_within_a_strict_bound(backend, n, d, m, bound):
    rng = np.random.default_rng(6)
    points = in_tree_order(backend, rng.integers(12, size=(n, d)).astype(float))
    own, weights, radius = rng.integers(n, size=m, dtype=np.int32), rng.random(n), 20.0
    apart = squared_distances(points[own], points)
    inside = (apart < bound) & (np.arange(n) != own[:, None])
    tree, own = backend.tree(backend.asarray(points)), backend.asarray(own)

    profiles = {"cutoff": 1, "gaussian": np.exp(-apart / 400), "fuzzy": 1 - np.sqrt(apart) / 20}
    for profile, factors in profiles.items():
        sums = tree.radius_sum(own, backend.asarray(weights), bound, profile, radius)
        assert_allclose(backend.to_host(sums), (inside * factors) @ weights, rtol=1e-13)

    offsets = np.concatenate([[0], np.cumsum(inside.sum(axis=1))])
    squared, positions = map(backend.to_host, tree.within(own, bound, backend.asarray(offsets)))
    rows, columns = np.nonzero(inside)
    order = np.lexsort((positions, rows))
    assert_array_equal(positions[order], columns.astype(np.int32), strict=True)
    assert_array_equal(squared[order], apart[rows, columns], strict=True)
