"""Data whose clusters GraphDPC must find at its defaults, on any seed."""

from pathlib import Path

import numpy as np
import pytest
from sklearn.datasets import load_digits, make_blobs, make_moons
from sklearn.metrics import adjusted_rand_score, f1_score

from bench import accuracy
from gpudpc import GraphDPC


def fit(X, **parameters):
    return GraphDPC(backend="cpu", **parameters).fit(X)


def around(rng, centres, sizes):
    centres = np.asarray(centres, float)
    truth = np.repeat(np.arange(len(centres)), sizes)
    return centres[truth] + rng.normal(size=(len(truth), centres.shape[1])), truth


def grid(rng, count, apart, size):
    side = int(np.ceil(np.sqrt(count)))
    return around(rng, apart * np.column_stack(np.divmod(np.arange(count), side)), size)


def moons(rng, n, noise):
    return make_moons(n, noise=noise, random_state=rng.integers(1 << 30))


def rounded_blobs(rng):
    X, truth = grid(rng, 9, 6, 11_111)
    return X.round(), truth


def repeated_pairs(rng):
    X, truth = around(rng, [[0, 0], [100, 0], [0, 100]], 2)
    return X.repeat(1000, axis=0), truth.repeat(1000)


def embeddings(rng):
    Z, truth = around(rng, rng.normal(size=(20, 24)) * 1.5, 150)
    X = Z @ rng.normal(size=(24, 128)) / np.sqrt(24)
    return X + 0.3 * rng.normal(size=X.shape), truth


# For each case: how many seeds suit a quick test, and the data.
FOUND = {
    "100 blobs 6 apart": (2, lambda rng: grid(rng, 100, 6, 1000)),
    "1,000 blobs 7 apart": (4, lambda rng: grid(rng, 1000, 7, 200)),
    "large moons": (2, lambda rng: moons(rng, 200_000, 0.1)),
    "a blob and three islands": (
        10,
        lambda rng: around(rng, [[0, 0], [20, 0], [0, 20], [-20, -20]], [5000, 30, 30, 30]),
    ),
    "a large blob and one island": (1, lambda rng: around(rng, [[0, 0], [30, 0]], [200_000, 20])),
    "unequal blobs": (20, lambda rng: around(rng, [[0, 0], [20, 0], [0, 20]], [1000, 100, 100])),
    "4,900 islands": (1, lambda rng: grid(rng, 4900, 30, 25)),
    "three repeated pairs": (20, repeated_pairs),
    "rounded blobs": (5, rounded_blobs),
    "embeddings": (3, embeddings),
}


@pytest.mark.parametrize("case", FOUND)
def test_clusters_are_found(case):
    n_seeds, make = FOUND[case]
    for seed in range(n_seeds):
        X, truth = make(np.random.default_rng(seed))
        model = fit(X)
        assert model.n_clusters_ == truth.max() + 1
        for labels in (model.labels_, model.recut(truth.max() + 1).labels_):
            assert adjusted_rand_score(truth, labels) >= 0.97


def test_small_moons_seldom_break_at_a_chance_gap():
    found = 0
    for seed in range(100):
        X, truth = moons(np.random.default_rng(seed), 600, 0.06)
        model = fit(X)
        assert adjusted_rand_score(truth, model.recut(2).labels_) >= 0.97
        found += model.n_clusters_ == 2
    assert found >= 98


@pytest.mark.parametrize("shape", ["normal", "random"])
@pytest.mark.parametrize("n_columns", [2, 3, 10])
def test_one_gaussian_or_one_box_is_one_cluster(shape, n_columns):
    sizes = [1000] * 15 + [5000] * 4 + [100_000 if n_columns < 10 else 20_000]
    counts = [
        fit(getattr(np.random.default_rng(seed), shape)(size=(n, n_columns))).n_clusters_
        for seed, n in enumerate(sizes)
    ]
    assert counts.count(1) >= 19


@pytest.mark.parametrize("centres", [[[0]], [[0], [7], [14]]])
def test_one_column_seldom_breaks_at_a_chance_gap(centres):
    samples = [around(np.random.default_rng(seed), centres, 400)[0] for seed in range(20)]
    assert [fit(X).n_clusters_ for X in samples].count(len(centres)) >= 16


@pytest.mark.parametrize(("size", "n_columns"), [(5, 100), (8, 30), (10, 50)])
def test_clusters_smaller_than_a_list_are_found(size, n_columns):
    X, y = make_blobs(150 * size, n_columns, centers=150, center_box=(0, 8), random_state=size)
    model = GraphDPC().fit(X)
    assert adjusted_rand_score(y, model.labels_) > 0.9
    np.testing.assert_array_equal(model.recut(150).labels_, GraphDPC(150).fit_predict(X))


@pytest.mark.parametrize("seed", range(8))
def test_a_thin_ring_is_not_taken_for_tiny_clusters(seed):
    rng = np.random.default_rng(seed)
    angles = rng.uniform(0, 2 * np.pi, 1000)
    X = np.c_[np.cos(angles), np.sin(angles)] + rng.normal(0, 0.002, (1000, 2))
    assert GraphDPC().fit(X).n_clusters_ < 10


def test_a_wide_gaussian_is_not_shattered():
    assert fit(np.random.default_rng(0).normal(size=(3000, 64))).n_clusters_ == 1


def test_overlapping_gaussians_get_nearly_the_best_borders():
    X, truth = grid(np.random.default_rng(0), 9, 4.5, 2000)
    nearest_centre = (X / 4.5).round().clip(0, 2).astype(int) @ [3, 1]
    best = adjusted_rand_score(truth, nearest_centre)
    assert adjusted_rand_score(truth, fit(X).labels_) > best - 0.005


def test_a_gap_between_boxes_outranks_their_gaussians():
    rng = np.random.default_rng(0)
    X = np.vstack([rng.random((1500, 2)), rng.random((1500, 2)) * [1, 0.5] + [1.06, 0.8]])
    assert adjusted_rand_score(np.arange(3000) // 1500, fit(X, n_clusters=2).labels_) == 1


def test_digits():
    X, truth = load_digits(return_X_y=True)
    model = fit(X)
    assert adjusted_rand_score(truth, model.labels_) > 0.8
    assert adjusted_rand_score(truth, model.recut(10).labels_) > 0.8


@pytest.mark.parametrize("name", ["t4_8k", "t5_8k", "t7_10k", "t8_8k"])
def test_noise_of_the_chameleon_sets(shared_data, name):
    X, truth = shared_data(f"shapes/other_chameleon_{name}")
    assert f1_score(truth < 0, fit(X, noise=True).labels_ < 0) >= 0.7


@pytest.mark.parametrize("group", accuracy.TARGETS)
def test_mean_accuracy_meets_its_targets(group):
    if not Path(accuracy.DATA, group).is_dir():
        pytest.skip("the labelled sets are not here")
    scores = [row[1:] for row in accuracy.score_sets(accuracy.DATA, group)]
    assert (np.mean(scores, axis=0) >= accuracy.TARGETS[group]).all()


@pytest.mark.parametrize("seed", range(3))
def test_chance_gaps_do_not_break_a_column_or_a_long_curve(seed):
    rng = np.random.default_rng(seed)
    assert fit(around(rng, [[0], [7], [14]], 400)[0]).n_clusters_ == 3
    along = rng.uniform(0, 5, 50_000)
    assert fit(along[:, None]).n_clusters_ == 1
    assert fit(np.column_stack([np.cos(along), np.sin(along)])).n_clusters_ == 1
