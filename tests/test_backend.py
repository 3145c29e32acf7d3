"""The contract of the Backend protocol's array primitives, on every backend."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components


def squared_distances(queries, points):
    """The protocol's definition: float64, from the first column to the last."""
    total = np.zeros((len(queries), len(points)))
    for column in range(points.shape[1]):
        total += np.subtract.outer(*(x[:, column].astype(float) for x in (queries, points))) ** 2
    return total


def call(backend, primitive, *arguments):
    """Call a primitive on host arrays, and check that it leaves them as they were."""
    sent = [backend.asarray(x.copy()) if isinstance(x, np.ndarray) else x for x in arguments]
    result = getattr(backend, primitive)(*sent)
    for before, after in zip(arguments, sent, strict=True):
        assert_array_equal(backend.to_host(after), before)
    results = result if isinstance(result, tuple) else (result,)
    assert all(isinstance(x, backend.xp.ndarray) and x.flags.c_contiguous for x in results)
    hosted = tuple(backend.to_host(x) for x in results)
    return hosted if isinstance(result, tuple) else hosted[0]


def assert_same(actual, expected, dtype):
    assert_array_equal(actual, np.asarray(expected, dtype), strict=True)


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("dtype", [None, np.float32, np.float64, np.int32])
def test_asarray_gives_contiguous_arrays_of_any_layout(backend, dtype):
    base = np.arange(24, dtype=np.float32).reshape(4, 6)
    for host in (base, base.T, base[::2, ::-1], base[:0], base.astype(np.int64), base > 3):
        for source in (host, backend.asarray(host.T).T):
            array = backend.asarray(source, dtype)
            assert array.flags.c_contiguous
            assert_same(backend.to_host(array), host, dtype)


def test_asarray_keeps_subnormal_values_and_arrays_that_suit(backend):
    tiny = np.array([1e-45, -3e-40, 1.0], np.float32)
    array = backend.asarray(tiny, np.float64)
    assert_same(backend.to_host(array), tiny, np.float64)
    assert backend.asarray(array, np.float64) is array


def test_batches_fit_the_budget_and_are_never_empty(backend):
    assert backend.memory > 0
    backend.memory = 10_000
    assert 1 <= backend.batch_size(100) <= 100
    assert backend.batch_size(10**9) == 1


def test_map_keeps_the_order_and_passes_errors_on(backend):
    assert backend.map(lambda x: x * x, range(50)) == [x * x for x in range(50)]
    assert backend.map(str, []) == []
    with pytest.raises(ZeroDivisionError):
        backend.map(lambda x: 1 / x, [2, 1, 0])


@pytest.mark.parametrize("m", [0, 300])
def test_take_rows(backend, rng, m):
    rows, picks = rng.random((100, 3), np.float32), rng.integers(100, size=m, dtype=np.int32)
    assert_same(call(backend, "take_rows", rows, picks), rows[picks], np.float32)


ROWS = {
    "one row": lambda rng: np.ones((1, 3)),
    "all equal": lambda rng: np.full((70, 2), 7.0),
    "all distinct": lambda rng: rng.normal(size=(500, 2)),
    "grid": lambda rng: rng.integers(-3, 4, (2000, 3)),
    "one column": lambda rng: rng.integers(-50, 50, (300, 1)),
    "signed zeros": lambda rng: rng.choice([-0.0, 0.0, 1.0, -1.0], (300, 4)),
    "wide and sparse": lambda rng: (
        (rng.random((800, 150)) < 0.01) * rng.choice([-1, 1], (800, 150))
    ),
    "extreme": lambda rng: rng.choice([1e-44, -1e-44, 0, 3e38, -3e38, 1, 1 + 2e-7], (400, 3)),
}


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("kind", ROWS)
@pytest.mark.parametrize("share", [50, 1 << 16])
def test_distinct_rows(backend, rng, kind, dtype, share, monkeypatch):
    monkeypatch.setattr("cpu_fallback.distinct._SHARE", share)
    rows = ROWS[kind](rng).astype(dtype)
    tuples = [tuple(row) for row in rows.tolist()]
    distinct = sorted(set(tuples))
    firsts, groups = call(backend, "distinct_rows", rows)
    assert_same(firsts, [tuples.index(row) for row in distinct], np.int32)
    assert_same(groups, [distinct.index(row) for row in tuples], np.int32)


@pytest.mark.parametrize("n_kept", [1, 70, 100])
def test_keep_rows(backend, rng, n_kept):
    rows, picks = rng.random((100, 21), np.float32), rng.permutation(100)[:n_kept]
    backend.memory = 1000
    kept = backend.keep_rows(backend.asarray(rows.copy()), backend.asarray(picks, np.int32))
    assert_same(backend.to_host(kept), rows[picks], np.float32)


@pytest.mark.parametrize("order", ["shuffled", "same", "reversed", "shifted", "short cycles"])
def test_keep_rows_along_cycles_of_any_length(backend, rng, order, monkeypatch):
    monkeypatch.setattr("cpu_fallback.moves._GRAIN_BYTES", 1)
    rows, same = rng.random((3000, 5)), np.arange(3000)
    picks = {
        "shuffled": rng.permutation(3000)[:2900],
        "same": same,
        "reversed": same[::-1],
        "shifted": np.roll(same, 256),
        "short cycles": rng.permuted(same.reshape(-1, 30), axis=1).ravel(),
    }[order]
    kept = backend.keep_rows(backend.asarray(rows.copy()), backend.asarray(picks, np.int32))
    assert_same(backend.to_host(kept), rows[picks], np.float64)


SEGMENTS = [
    (0, 0),
    (0, 3),
    (1, 1),
    (32, 1),
    (33, 1),
    (40_000, 1),
    (40_000, 9),
    (5000, 7),
    (300, 1000),
]


@pytest.mark.parametrize(("n", "n_groups"), SEGMENTS)
def test_segment_sum(backend, rng, n, n_groups):
    groups = rng.integers(max(n_groups, 1), size=n, dtype=np.int32)
    values = rng.random(n) * 1e12 ** (groups % 3 - 1.0)  # a large group must not drown a small one
    sums = call(backend, "segment_sum", values, groups, n_groups)
    assert sums.dtype == np.float64
    assert_allclose(sums, [values[groups == g].sum() for g in range(n_groups)], rtol=1e-13)
    assert_array_equal(call(backend, "segment_sum", values, groups, n_groups), sums)


@pytest.mark.parametrize("dtype", [np.int32, np.int64, np.float64])
@pytest.mark.parametrize(("n", "n_groups"), SEGMENTS)
def test_segment_min(backend, rng, n, n_groups, dtype):
    groups = rng.integers(max(n_groups, 1), size=n, dtype=np.int32)
    largest = np.inf if dtype is np.float64 else np.iinfo(dtype).max
    values = (rng.uniform(-1, 1, n) * min(largest, 1e18)).astype(dtype)
    values[::7], values[3::50] = 0, largest
    expected = [values[groups == g].min(initial=largest) for g in range(n_groups)]
    assert_same(call(backend, "segment_min", values, groups, n_groups), expected, dtype)


@pytest.mark.parametrize("n", [0, 1, 2, 33, 34, 1026, 40_000])
def test_roots_of_one_long_chain(backend, rng, n):
    for chain in (np.arange(n), np.arange(n)[::-1], rng.permutation(n)):
        parents = np.empty(n, np.int32)
        parents[chain] = np.concatenate([chain[:1], chain[:-1]])
        assert_same(call(backend, "roots", parents), chain[:1].repeat(n), np.int32)


def test_roots_of_a_forest(backend, rng):
    parents = np.maximum(np.arange(2000) - rng.integers(0, 9, 2000), 0).astype(np.int32)
    expected = parents.copy()
    for point in range(2000):
        expected[point] = expected[parents[point]]
    assert_same(call(backend, "roots", parents), expected, np.int32)


@pytest.mark.parametrize(("n", "n_edges"), [(1, 0), (9, 0), (3, 20), (3000, 1500), (3000, 9000)])
def test_components(backend, rng, n, n_edges):
    heads, tails = rng.integers(n, size=(2, n_edges), dtype=np.int32)
    _, labels = connected_components(coo_array((np.ones(n_edges), (heads, tails)), (n, n)), False)
    lowest = np.unique(labels, return_index=True)[1]
    assert_same(call(backend, "components", n, heads, tails), lowest[labels], np.int32)


@pytest.mark.parametrize("k", [0, 1, 9])
def test_mutual_mask(backend, rng, k):
    neighbors = rng.integers(40, size=(40, k), dtype=np.int32)
    expected = [[j != i and i in neighbors[j] for j in row] for i, row in enumerate(neighbors)]
    assert_same(call(backend, "mutual_mask", neighbors), expected, np.bool_)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize(("m", "n", "d"), [(0, 5, 2), (5, 0, 2), (1, 1, 1), (19, 150, 37)])
def test_distance_tile_has_the_defined_bits(backend, rng, m, n, d, dtype):
    queries, points = (rng.normal(100, 1, (rows, d)).astype(dtype) for rows in (m, n))
    expected = squared_distances(queries, points)
    assert_same(call(backend, "distance_tile", queries, points), expected, np.float64)


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("size", [1e-40, 1, 1e30])
@pytest.mark.parametrize("m", [0, 500])
def test_pair_distances_have_the_defined_bits(backend, rng, m, size, dtype):
    points = (rng.normal(size=(60, 21)) * size).astype(dtype)
    first, second = rng.integers(60, size=(2, m), dtype=np.int32)
    expected = squared_distances(points, points)[first, second]
    assert_same(call(backend, "pair_distances", points, first, second), expected, np.float64)


@pytest.mark.parametrize("on_grid", [False, True])
@pytest.mark.parametrize(("n", "d"), [(1, 2), (16, 1), (17, 2), (1024, 3), (1025, 2), (3000, 9)])
def test_tree_order_splits_every_node_along_a_column(backend, rng, n, d, on_grid):
    points = rng.integers(5, size=(n, d)).astype(float) if on_grid else rng.normal(size=(n, d))
    order = call(backend, "tree_order", points)
    assert_same(np.sort(order), np.arange(n), np.int32)
    points = points[order]
    for half in (16 << level for level in range(8)):
        for middle in range(half, n, 2 * half):
            left, right = points[middle - half : middle], points[middle : middle + half]
            assert (left.max(axis=0) <= right.min(axis=0)).any()


def test_tree_order_makes_compact_leaves_beside_an_outlier(backend, rng):
    points = rng.random((4096, 2)) * [1, 16]
    points[0] = 1e9, 0
    leaves = points[call(backend, "tree_order", points)].reshape(-1, 16, 2)
    assert np.median(np.ptp(leaves, axis=1).max(axis=1)) < 0.4  # a square leaf has sides of 0.25
