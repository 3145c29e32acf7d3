"""The Paths protocol on every engine, and `geodesic_distances`, against Floyd and Warshall."""

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from gpudpc import geodesic_distances, mutual_neighbor_graph
from gpudpc.backend.paths import Graph, Groups, Sweeps
from gpudpc.backend.switch import open_backend

pytest_plugins = ["tests.engines"]


def all_pairs(lengths):
    paths = lengths.copy()
    np.fill_diagonal(paths, 0)
    for via in range(len(paths)):
        paths = np.minimum(paths, paths[:, [via]] + paths[[via]])
    return paths


def stored(lengths):
    edges = np.nonzero(np.isfinite(lengths))
    return sparse.coo_array((lengths[edges], edges), lengths.shape)


class Case:
    """A symmetric graph on an engine, from a matrix of lengths that is infinite off the edges."""

    def __init__(self, engine, lengths):
        self.backend = open_backend(engine["backend"])
        self.paths = self.backend.paths.engine(engine["geodesics"])
        heads, tails = np.nonzero(np.isfinite(lengths))
        order = np.lexsort((lengths[heads, tails], heads))
        offsets = np.searchsorted(heads, np.arange(len(lengths) + 1))
        self.graph = self.on(
            Graph, offsets, tails[order].astype(np.int32), lengths[heads, tails][order]
        )
        self.expected = all_pairs(lengths)

    def on(self, kind, *arrays):
        return kind(*map(self.backend.asarray, arrays))

    def ints(self, values):
        return self.backend.asarray(values, np.int32)


def strip(n=200, scale=1.0):
    """Points along a strip, joined to their successors and to others nearby, in runs of 20."""
    rng = np.random.default_rng(0)
    points = np.c_[np.arange(n) / 4, rng.random(n)]
    lengths = np.round(cdist(points, points) * 8) / 8  # sums of these are exact
    lengths[(lengths > 0.8) & (abs(np.arange(n) - np.arange(n)[:, None]) != 1)] = np.inf
    np.fill_diagonal(lengths, np.inf)
    shares = rng.dirichlet(np.ones(20), n // 20).ravel()
    members = np.arange(n, dtype=np.int32)
    return lengths * scale, (members // 20, np.arange(0, n + 1, 20), members, shares)


def test_nearest_source(engine):
    case = Case(engine, strip()[0])
    found = case.paths.nearest(case.graph, case.ints([3, 150]))
    np.testing.assert_array_equal(case.backend.to_host(found), case.expected[[3, 150]].min(axis=0))


def test_nearest_lower_key(engine, monkeypatch):
    if engine["backend"] == "gpu":  # so that the long searches go to the frontier kernel
        monkeypatch.setattr("gpudpc.cuda.paths._LARGEST_LONE_SEARCH", 64)
    case = Case(engine, strip()[0])
    keys = np.random.default_rng(1).permutation(200) + 3
    keys[[0, 199, 100]] = 0, 1, 2
    found = case.paths.nearest_lower(case.graph, case.ints(np.arange(1, 200)), case.ints(keys))
    expected = np.where(keys < keys[:, None], case.expected, np.inf).min(axis=1)[1:]
    np.testing.assert_array_equal(case.backend.to_host(found), expected)


def test_density_where_every_length_is_zero(engine):
    lengths = np.full((5, 5), np.inf)
    lengths[[0, 1, 1, 2, 2, 3], [1, 0, 2, 1, 3, 2]] = 0
    case = Case(engine, lengths)
    end, middle = 1 + 1 / (np.exp(-1) + 1), 2 + 1 / (np.exp(-4) + 2)
    found = case.backend.to_host(case.paths.density(case.graph))
    np.testing.assert_allclose(found, [end, middle, middle, end, 0])


@pytest.mark.parametrize("memory", [1000, 10**8])
def test_close_groups(engine, memory):
    lengths, groups = strip()
    case = Case(engine, lengths)
    case.backend.memory = memory
    radii, reach = np.zeros(10), np.zeros(200)
    radii[[0, 9]], reach[[50, 130]] = (30.01, 1.01), (11.01, 6.01)
    to_points = case.expected.reshape(10, 20, 200).min(axis=1)
    gaps = to_points.reshape(10, 10, 20).min(axis=2)
    radius = np.maximum(radii, np.where(to_points <= reach, reach, 0).max(axis=1))
    expected = [(a, b, gaps[a, b]) for a, b in np.argwhere(gaps <= radius[:, None]) if a != b]
    arguments = (case.on(Groups, *groups), *map(case.backend.asarray, (radii, reach)))
    found = [
        pair
        for batch in case.paths.close_groups(case.graph, *arguments)
        for pair in zip(*map(case.backend.to_host, batch), strict=True)
    ]
    assert sorted(found) == expected


@pytest.mark.parametrize("scale", [2.0**-40, 2.0**-6, 1, 64])
@pytest.mark.parametrize("radius", [7, 1000])
def test_costs_keep_their_precision_at_any_scale(engine, scale, radius):
    lengths, groups = strip(scale=scale)
    case = Case(engine, lengths)
    begin, end = np.r_[40:60:2, 199], np.r_[42:62:2, 200]
    lists = [[1, 3, 4]] * 10 + [[0]]
    sweeps = (begin, end, np.full(11, radius * float(scale)), np.r_[[0] * 10, 3], np.r_[0:31:3, 31])
    sweeps = case.on(Sweeps, *sweeps, np.array([1, 3, 4, 0], np.int32))
    found = case.paths.costs(case.graph, case.on(Groups, *groups), sweeps)
    expected = []
    for start, stop, goals in zip(begin, end, lists, strict=True):
        squares = np.minimum(case.expected[start:stop].min(axis=0), radius * scale) ** 2
        for goal in goals:
            x, shares = squares[groups[0] == goal], groups[3][groups[0] == goal]
            tiny = x.max() < 1e-15
            expected.append(shares @ x if tiny else -np.logaddexp.reduce(np.log(shares) - x))
    np.testing.assert_allclose(case.backend.to_host(found), expected, rtol=1e-11)


def test_costs_where_a_plain_queue_would_meet_points_again_and_again(engine):
    """Along a chain, every longer jump is a little worse than its steps, yet is found first."""
    gaps = np.abs(np.arange(240.0) - np.arange(240)[:, None])
    lengths = np.where(np.isin(gaps, [1, 3, 9, 27]), gaps * gaps / 1024, np.inf)
    case, members = Case(engine, lengths), np.arange(240, dtype=np.int32)
    groups = (members // 8, np.arange(0, 241, 8), members, np.full(240, 1 / 8))
    sweeps = (np.r_[0:8:2], np.r_[2:9:2], np.full(4, 99.0), np.zeros(4, int), np.r_[0:9:2])
    sweeps = case.on(Sweeps, *sweeps, np.array([15, 29], np.int32))
    found = case.paths.costs(case.graph, case.on(Groups, *groups), sweeps)
    paths = case.expected[:8].reshape(4, 2, 30, 8).min(axis=1)[:, [15, 29]]
    expected = -np.log(np.exp(-paths * paths).mean(axis=2)).ravel()
    np.testing.assert_allclose(case.backend.to_host(found), expected, rtol=1e-11)


@pytest.mark.parametrize("limit", [None, 0, 5])
@pytest.mark.parametrize(("seed", "budget"), [(0, 1 << 24), (1, 1 << 24), (1, 0), (2, 2000)])
def test_geodesic_distances_on_directed_graphs_with_zeros_and_loops(
    engine, seed, limit, budget, monkeypatch
):
    monkeypatch.setattr("cpu_fallback.paths.BUDGET", budget)
    rng = np.random.default_rng(seed)
    lengths = np.where(rng.random((40, 40)) < 0.06, rng.integers(0, 5, (40, 40)), np.inf)
    expected = all_pairs(lengths)
    expected[expected > (np.inf if limit is None else limit)] = np.inf
    graph = stored(lengths)
    np.testing.assert_array_equal(geodesic_distances(graph, limit=limit, **engine), expected)
    for sources in ([7, 0, 7], []):
        found = geodesic_distances(graph, sources, limit, **engine)
        np.testing.assert_array_equal(found, expected[sources])


def test_geodesic_distances_join_equal_rows(engine):
    graph = mutual_neighbor_graph([[0.0], [0.0], [0.0], [9.0]], 2, backend=engine["backend"])
    np.testing.assert_array_equal(geodesic_distances(graph, [0], **engine), [[0, 0, 0, np.inf]])


def test_geodesic_distances_with_no_edges(engine):
    found = geodesic_distances(sparse.csr_array((2, 2)), **engine)
    np.testing.assert_array_equal(found, [[0, np.inf], [np.inf, 0]])


@pytest.mark.parametrize(
    ("arguments", "error", "message"),
    [
        ({"graph": np.eye(3)}, TypeError, "sparse matrix"),
        ({"graph": sparse.csr_array((2, 3))}, ValueError, "square"),
        ({"graph": sparse.csr_array([[0, 1j], [0, 0]])}, ValueError, "real numbers"),
        ({"graph": sparse.csr_array([[0, 1], [-2, 0]])}, ValueError, "-2.0 in row 1, column 0"),
        ({"graph": sparse.csr_array([[0, np.nan], [1, 0]])}, ValueError, "nan in row 0, column 1"),
        ({"sources": [3]}, ValueError, "holds 3, which is not in 0..2"),
        ({"sources": [-1]}, ValueError, "holds -1"),
        ({"sources": [0.5]}, ValueError, "row numbers"),
        ({"limit": -1}, ValueError, "limit"),
        ({"limit": np.nan}, ValueError, "limit"),
        ({"geodesics": "fast"}, ValueError, "'native'"),
        ({"graph": sparse.csr_array((10**6, 10**6))}, MemoryError, "needs 8,000,096,000,000 bytes"),
    ],
)
def test_geodesic_distances_name_bad_input(arguments, error, message):
    with pytest.raises(error, match=message):
        geodesic_distances(**{"graph": sparse.eye_array(3)} | arguments)
