"""What GraphDPC promises whatever the data: counts, sizes, noise, the tree, and one answer."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster import hierarchy
from scipy.spatial import KDTree
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import kneighbors_graph

from gpudpc import GraphDPC
from gpudpc.methods.graphdpc.tree import branches, lift
from tests.samples import blobs


def fit(X, n_clusters=None, sample_weight=None, backend="cpu", **parameters):
    return GraphDPC(n_clusters, backend=backend, **parameters).fit(X, sample_weight=sample_weight)


def random_case(seed, most_rows=400):
    """Clumps in 1 to 40 columns, near or apart, some on a lattice and some with weights."""
    rng = np.random.default_rng(seed)
    n, d = rng.integers(2, most_rows), [2, 3, 1, 5, 2, 40][seed % 6]
    centres = rng.normal(size=(rng.integers(1, 9), d)) * rng.choice([1, 4, 30])
    X = centres[rng.integers(len(centres), size=n)] + rng.normal(size=(n, d))
    X = (X * 2).round() if seed % 4 == 0 else X
    return X, np.exp(rng.normal(size=n) * 2) if seed % 5 == 0 else None


@pytest.mark.parametrize("seed", range(18))
def test_every_count_is_met_exactly(seed):
    X, weights = random_case(seed, 90)
    model = fit(X, None, weights, noise=seed % 2 == 1, min_cluster_size=5)
    for count in range(1, len(np.unique(X, axis=0)) + 1):
        recut = model.recut(count)
        assert_array_equal(np.unique(recut.labels_[recut.labels_ >= 0]), np.arange(count))
        assert_array_equal(recut.labels_[recut.peaks_], np.arange(count))


@pytest.mark.parametrize("seed", range(12))
def test_the_count_found_gives_the_same_clusters_when_it_is_given(seed):
    X, weights = random_case(seed, 1500)
    model = fit(X, None, weights)
    assert_array_equal(fit(X, model.n_clusters_, weights).labels_, model.labels_)


@pytest.mark.parametrize("seed", range(12))
def test_the_gpu_gives_the_labels_of_the_cpu(cupy, seed, monkeypatch):
    monkeypatch.setattr("gpudpc.cuda.links.HOST_LINKS", 10)
    X, weights = random_case(seed, 900)
    cpu, gpu = (fit(X, None, weights, name, noise=seed % 2 == 1) for name in ("cpu", "gpu"))
    assert_array_equal(gpu.labels_, cpu.labels_)
    assert_allclose(gpu.density_, cpu.density_, 1e-9)
    for count in (2, 11, len(np.unique(X, axis=0)) // 2):
        assert_array_equal(gpu.recut(count).labels_, cpu.recut(count).labels_)


@pytest.mark.parametrize("n_columns", [2, 16])
def test_large_jobs_do_not_depend_on_threads_or_row_order(n_columns):
    rng = np.random.default_rng(0)
    X = blobs(n_columns, sizes=(9000,) * 4, apart=4 / np.sqrt(n_columns))[0].round(1)
    order = rng.permutation(len(X))
    assert_array_equal(fit(X, 9, n_jobs=1).labels_[order], fit(X[order], 9, n_jobs=3).labels_)


def test_density_is_the_smoothed_inverse_of_the_mean_distance():
    rng = np.random.default_rng(0)
    X, weights = rng.normal(size=(300, 2)), rng.uniform(1, 5, 300)
    distances, neighbors = KDTree(X).query(X, 11)
    around = weights[neighbors].mean(axis=1) / weights.mean()
    levels = np.log(distances[:, 1:].mean(axis=1)) - np.log(around) / 2
    levels = (levels + levels[neighbors[:, 1:]].mean(axis=1)) / 2
    assert_allclose(fit(X, None, weights).density_, np.exp(-levels), 1e-6)


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("noise", [False, True])
def test_no_cluster_is_lighter_than_min_cluster_size(seed, noise):
    X, weights = random_case(seed, 1200)
    weights = np.ones(len(X)) if weights is None else weights
    for least in weights.sum() * np.array([0.01, 0.1, 0.2, 0.45]):
        labels = fit(X, None, weights, min_cluster_size=least, noise=noise).labels_
        assert np.bincount(labels[labels >= 0], weights[labels >= 0]).min() >= least * (1 - 1e-9)


@pytest.mark.parametrize("n_columns", [2, 20])
def test_min_cluster_size_decides_whether_a_far_group_is_a_cluster(n_columns):
    X, truth = blobs(n_columns, sizes=(400, 300, 6), apart=60.0)
    assert fit(X).n_clusters_ == fit(X, min_cluster_size=7).n_clusters_ == 2
    assert_array_equal(fit(X, min_cluster_size=6).labels_, truth)
    assert_array_equal(fit(X, 3, min_cluster_size=100).labels_, truth)
    weighted = fit(X, None, np.where(truth == 2, 10, 1), min_cluster_size=60)
    assert_array_equal(weighted.labels_, truth)


@pytest.mark.parametrize("n_columns", [2, 20])
def test_noise_is_far_points_and_small_far_groups(n_columns):
    X, truth = blobs(n_columns, sizes=(900, 600, 30, 1), apart=40.0)
    model = fit(X, noise=True, min_cluster_size=50)
    assert (model.labels_[truth >= 2] == -1).all()
    assert (model.labels_ == truth)[truth < 2].mean() > 0.88
    assert (fit(X, min_cluster_size=50).labels_ >= 0).all()
    assert_array_equal(model.predict(X), model.labels_)
    assert_array_equal(model.predict(X[model.peaks_] + 0.01), [0, 1])
    assert_array_equal(model.predict(X[model.peaks_] - 500), [-1, -1])


def test_a_smaller_count_joins_the_nearest_of_far_clusters():
    rng = np.random.default_rng(0)
    truth = np.repeat(np.arange(4), [400, 300, 100, 100])
    X = np.array([[0, 0], [25, 0], [0, 500], [25, 500]])[truth] + rng.normal(size=(900, 2))
    assert_array_equal(fit(X, 2).labels_, truth // 2)


def test_a_few_repeated_points_are_categories():
    points = np.array([[0.0, 0], [5, 0], [0, 9]])
    assert fit(points.repeat(100, axis=0)).n_clusters_ == 3
    assert fit(points).n_clusters_ == 1


def test_a_piece_of_a_sparse_graph_with_no_cluster_is_noise():
    X, truth = blobs(sizes=(200, 150, 20))
    graph = kneighbors_graph(X, 10, mode="distance")
    assert_array_equal(fit(graph, metric="precomputed").labels_, truth)
    labels = fit(graph, metric="precomputed", min_cluster_size=50).labels_
    assert_array_equal(labels, np.where(truth == 2, -1, truth))


def test_the_merge_tree_is_a_scipy_linkage_whose_top_merges_are_the_clusters():
    X, truth = blobs()
    tree = fit(X).merge_tree_
    assert hierarchy.is_valid_linkage(tree.linkage)
    assert hierarchy.is_monotonic(tree.linkage)
    assert tree.linkage[-1, 3] == len(tree.weights)
    assert_allclose(np.bincount(tree.labels, tree.weights), np.bincount(truth))
    assert adjusted_rand_score(tree.labels, hierarchy.fcluster(tree.linkage, 3, "maxclust")) == 1
    assert fit(X[:1]).merge_tree_.linkage.shape == (0, 4)


@pytest.mark.parametrize("seed", range(5))
def test_any_threshold_on_lifted_evidence_gives_one_cluster_more_than_splits(seed):
    rng = np.random.default_rng(seed)
    children = hierarchy.linkage(rng.normal(size=(40, 2)), "average")[:, :2].astype(np.int32)
    evidence = rng.normal(size=39)
    lift(children, evidence, np.empty(79))
    for threshold in evidence:
        splits = np.flatnonzero(evidence >= threshold)
        labels, count, n_branches = branches(children, splits)
        assert count == len(splits) + 1
        assert_array_equal(np.unique(labels), np.arange(n_branches))


@pytest.mark.parametrize(
    "bad",
    [{"n_neighbors": 0}, {"min_cluster_size": 0}, {"min_cluster_size": "5"}, {"noise": "yes"}],
)
def test_bad_parameters_are_named(bad):
    with pytest.raises(ValueError, match=next(iter(bad))):
        fit(blobs()[0], **bad)
