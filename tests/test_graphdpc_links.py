"""Each backend's GraphDPC primitives against their plain statements."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial import KDTree

from gpudpc.backend.links import Edges, Gaussians, MergeRule
from gpudpc.backend.switch import open_backend
from tests.dense import graphdpc as dense

SEEDS = range(4)


def random_edges(seed, n=300):
    """Edges with tied levels, uneven weights, far points and absent entries."""
    rng = np.random.default_rng(seed)
    X, k = rng.standard_t(2, size=(n, 2 + seed)), [10, 1, 4, 20][seed]
    distances, neighbors = (part[:, 1:].copy() for part in KDTree(X).query(X, k + 1))
    own = np.arange(n)[:, None]
    neighbors = np.where(rng.random((n, k)) < 0.02, own, neighbors).astype(np.int32)
    mutual = (neighbors[neighbors] == own[:, :, None]).any(axis=2) & (neighbors != own)
    spacing, weights = distances.mean(axis=1), rng.uniform(0.1, 3, n)
    levels = np.log(spacing).round(1)
    return Edges(distances, neighbors, mutual, spacing, levels, weights, 0.7, 0.2, 1e-12), rng


def sent(backend, record):
    return type(record)(*(backend.asarray(p) if isinstance(p, np.ndarray) else p for p in record))


def as_arrays(backend, links):
    return backend.asarray(list(links), np.int32), backend.asarray(np.array(list(links.values())))


def assert_same_links(backend, ends, sums, expected):
    found = list(map(tuple, backend.to_host(ends).tolist()))
    assert sorted(found) == sorted(expected)
    assert_allclose(backend.to_host(sums), [expected[link] for link in found], 1e-10, 1e-13)


@pytest.fixture
def rounds_on_device(backend, monkeypatch):
    """Leave the host only the last few links, so that both parts of a GPU's merging run."""
    if backend.name == "gpu":
        monkeypatch.setattr("gpudpc.cuda.links.HOST_LINKS", 20)


@pytest.mark.parametrize("seed", SEEDS)
def test_neighbor_means_and_parents(backend, seed):
    edges, rng = random_edges(seed)
    there, ids = sent(backend, edges), rng.permutation(300).astype(np.int32)
    means = backend.links.neighbor_means(there.weights, there.neighbors)
    assert_allclose(backend.to_host(means), edges.weights[edges.neighbors].mean(axis=1))
    means = backend.links.row_means(there.distances)
    assert_allclose(backend.to_host(means), edges.distances.mean(axis=1))
    for reach in (1, edges.neighbors.shape[1]):
        found = backend.links.parents(there, backend.asarray(ids), reach)
        for ours, theirs in zip(found, dense.parents(edges, ids, reach), strict=True):
            assert_array_equal(backend.to_host(ours), theirs)


@pytest.mark.parametrize("seed", SEEDS)
def test_link_and_contract(backend, seed, monkeypatch):
    monkeypatch.setattr("cpu_fallback.links._MOST_ROWS", 140)
    edges, rng = random_edges(seed)
    groups, coarser = rng.integers(40, size=300, dtype=np.int32), rng.integers(6, size=40)
    expected, expected_inner = dense.links(edges, groups)
    ends, sums, inner = backend.links.link(sent(backend, edges), backend.asarray(groups), 40)
    assert_same_links(backend, ends, sums, expected)
    assert_allclose(backend.to_host(inner), expected_inner, 1e-10)
    contracted = backend.links.contract(ends, sums, backend.asarray(coarser, np.int32), 6)
    assert_same_links(backend, *contracted, dense.contract(expected, coarser))
    assert not len(backend.links.contract(ends, sums, backend.xp.zeros(40, np.int32), 1)[0])


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("fixed_share", [0, 0.2])
def test_merge(backend, seed, fixed_share, rounds_on_device):
    edges, rng = random_edges(seed, 150)
    links, _ = dense.links(edges, np.arange(150))
    totals, fixed = rng.uniform(0.5, 2, (150, 3)), rng.random(150) < fixed_share
    rule = MergeRule(0.5, 6.0)
    children, records = backend.links.merge(
        *as_arrays(backend, links), backend.asarray(totals), backend.asarray(fixed), rule
    )
    leaves = [frozenset([leaf]) for leaf in range(150)]
    for a, b in children:
        leaves.append(leaves[a] | leaves[b])
    expected = dense.merge(links, totals, fixed, rule)
    assert set(leaves[150:]) == set(expected)
    assert_allclose(records, [expected[node] for node in leaves[150:]], 1e-9, 1e-12)


def test_tied_links_merge_in_few_rounds_and_alike_on_each_backend(backend, rounds_on_device):
    chain = {(i, i + 1): np.ones(2) for i in range(1023)}
    trees = [
        each.links.merge(
            *as_arrays(each, chain),
            each.xp.ones((1024, 3)),
            each.xp.zeros(1024, np.bool_),
            MergeRule(0.5, 6.0),
        )[0]
        for each in (backend, open_backend("cpu"))
    ]
    assert_array_equal(*trees)
    # A third of the links beat both their neighbours' hashes, and merge in the first round.
    assert (trees[0][:300] < 1024).all()
    assert np.diff(trees[0][:300, 0]).min() > 0


@pytest.mark.parametrize("tied", [False, True])
def test_links_and_merges_have_the_same_bits_on_any_number_of_threads(tied, monkeypatch):
    monkeypatch.setattr("cpu_fallback.links._MOST_ROWS", 50)
    monkeypatch.setattr("cpu_fallback.links_contract._FEWEST_LINKS", 1)
    monkeypatch.setattr("cpu_fallback.links_contract._LINKS_PER_GROUP", 0)
    edges, rng = random_edges(3, 600)
    groups, fixed = rng.integers(200, size=600, dtype=np.int32), rng.random(200) < 0.02
    totals = np.ones((200, 3)) if tied else rng.uniform(0.5, 2, (200, 3))

    def results(n_threads):
        links = open_backend("cpu", n_threads).links
        ends, sums, _ = links.link(edges, groups, 200)
        given = np.ones_like(sums) if tied else sums
        return ends, sums, *links.merge(ends, given, totals, fixed, MergeRule(0.5, 6.0))

    for n_threads in (2, 7):
        for shared, alone in zip(results(n_threads), results(1), strict=True):
            assert_array_equal(shared, alone)


@pytest.mark.parametrize("seed", SEEDS)
def test_walk(backend, seed):
    edges, rng = random_edges(seed)
    labels = rng.integers(2 + 3 * seed, size=300, dtype=np.int32)
    values = rng.integers(3, size=300) * 1000 + 1
    rows = backend.links.both_ways(backend.asarray(edges.neighbors))
    found = backend.links.walk(*rows, backend.asarray(labels), backend.asarray(values), 11)
    for ours, theirs in zip(found, dense.walk(edges.neighbors, labels, values), strict=True):
        assert_array_equal(backend.to_host(ours), theirs)


@pytest.mark.parametrize("d", [1, 2, 3])
def test_moments_far_from_the_origin(backend, d):
    rng = np.random.default_rng(d)
    points, weights = rng.normal(1e7, 1, (200, d)), rng.uniform(0.5, 2, 200)
    labels = rng.integers(3, size=200, dtype=np.int32)
    found = backend.links.moments(*map(backend.asarray, (points, weights, labels)), 4)
    for label, (total, mean, covariance) in enumerate(list(zip(*found, strict=True))[:3]):
        own, shares = points[labels == label], weights[labels == label]
        assert_allclose(total, shares.sum())
        assert_allclose(mean, np.average(own, 0, shares), 1e-14)
        expected = np.atleast_2d(np.cov(own.T, aweights=shares, bias=True))
        assert_allclose(covariance, np.tril(expected), 1e-9)
    assert found[0][3] == 1e-100


@pytest.mark.parametrize("d", [1, 2, 3])
def test_likeliest(backend, d):
    rng = np.random.default_rng(d)
    points, labels = rng.normal(size=(200, d)), rng.integers(4, size=200, dtype=np.int32)
    models = Gaussians(
        rng.normal(size=(4, 3)),
        np.tril(rng.normal(size=(4, 3, 3))),
        rng.normal(size=4),
        np.array([0, 2, 2, 3, 6]),
        np.array([2, 3, 0, 0, 1, 2], np.int32),
    )
    found = backend.links.likeliest(*map(backend.asarray, (points, labels)), sent(backend, models))
    assert_array_equal(backend.to_host(found), dense.likeliest(points, labels, models))
