"""Every search of every index, against a full matrix of distances."""

import numpy as np
import pytest
from scipy.spatial.distance import cdist

from gpudpc.index.build import restore_index
from gpudpc.index.coordinates import squared_bound
from gpudpc.precomputed import index_distances
from gpudpc.training import index_rows

KINDS = {"tree": 3, "tiles": 20, "cells": 20, "matrix": 3}


def no_bytes(n_points, n_columns):
    return 0


@pytest.fixture(params=KINDS)
def indexed(request, backend):
    """An index over rows with many tied distances, and the matrix between its positions."""
    rng = np.random.default_rng(5)
    X = 1000 + rng.integers(0, 7 if KINDS[request.param] == 3 else 3, (260, KINDS[request.param]))
    X = X.astype(np.float32)
    if request.param == "matrix":
        index, training = index_distances(backend, cdist(X, X), None, no_bytes)
    else:
        neighbors = "approximate" if request.param == "cells" else "exact"
        index, training, _ = index_rows(backend, X, None, no_bytes, neighbors=neighbors)
    backend.memory = 1 << 19  # many tiles and batches
    points = X[backend.to_host(training.first_rows)]
    distances = cdist(points, points)
    np.fill_diagonal(distances, np.inf)
    return index, distances


def test_knn_breaks_ties_by_id(indexed):
    index, distances = indexed
    host = index.backend.to_host
    ids = np.broadcast_to(host(index.ids), distances.shape)
    expected = np.lexsort((ids, distances))[:, :9]
    found = index.knn(9, index.positions())
    np.testing.assert_array_equal(host(found.positions), expected)
    np.testing.assert_array_equal(host(found.distances), np.sort(distances)[:, :9])


@pytest.mark.parametrize("radius", [np.inf, 2.0, 4.0])
def test_nearest_obeys_keys_and_radius(indexed, radius):
    index, distances = indexed
    backend, rng = index.backend, np.random.default_rng(1)
    keys, ties = rng.integers(-2, 6, index.size), rng.permutation(index.size)
    queries = rng.permutation(index.size)[:150]
    low = rng.integers(0, 3, 150)
    high = low + rng.integers(-1, 6, 150)
    allowed = (keys >= 0) & ((keys < low[:, None]) | (keys > high[:, None]))
    rest = np.where(allowed & (distances[queries] < radius), distances[queries], np.inf)
    best = np.lexsort((np.broadcast_to(ties, rest.shape), rest))[:, 0]

    arguments = map(backend.asarray, (queries, keys, low, high))
    found = index.nearest(*arguments, radius=radius, ties=backend.asarray(ties))
    np.testing.assert_array_equal(backend.to_host(found.distances), rest.min(axis=1))
    expected = np.where(np.isinf(rest.min(axis=1)), -1, best)
    np.testing.assert_array_equal(backend.to_host(found.positions), expected)


@pytest.mark.parametrize("profile", ["cutoff", "gaussian", "fuzzy"])
def test_radius_sum_leaves_out_the_pair_at_the_radius(indexed, profile):
    index, distances = indexed
    radius = np.sort(distances[0])[20]
    weights = np.random.default_rng(2).uniform(0.5, 2, index.size)
    terms = {
        "cutoff": distances < radius,
        "gaussian": np.exp(-((distances / radius) ** 2)) * (distances < 4 * radius),
        "fuzzy": np.maximum(0, 1 - distances / radius),
    }[profile]
    sums = index.radius_sum(float(radius), index.backend.asarray(weights), profile)
    np.testing.assert_allclose(index.backend.to_host(sums), terms @ weights, rtol=1e-12)


def test_within_lists_each_pair_once_and_keeps_a_query_in_one_batch(indexed):
    index, distances = indexed
    backend, radius = index.backend, float(np.median(distances))
    queries = np.random.default_rng(3).permutation(index.size)[:170]
    listed, last = np.zeros((170, index.size)), -1
    batches = list(index.within(backend.asarray(queries), radius))
    for batch in batches:
        places, positions, lengths = map(backend.to_host, batch)
        assert (np.diff(places, prepend=last + 1) >= 0).all()
        last = places.max(initial=last)
        np.add.at(listed, (places, positions), lengths)
    assert len(batches) > 1
    np.testing.assert_array_equal(
        listed, np.where(distances[queries] < radius, distances[queries], 0)
    )


def test_a_restored_index_answers_the_same(indexed):
    index, _ = indexed
    backend = index.backend
    before = index.knn(4)
    after = restore_index(backend, backend, index.layout()).knn(4)
    np.testing.assert_array_equal(*(backend.to_host(found.positions) for found in (before, after)))


def test_squared_bound_agrees_with_comparing_roots():
    for radius in np.random.default_rng(4).lognormal(0, 9, 500).tolist():
        bound = squared_bound(radius)
        assert np.sqrt(np.nextafter(bound, 0)) < radius <= np.sqrt(bound)
