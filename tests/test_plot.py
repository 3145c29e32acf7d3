"""The pictures: what they hold, checked through their artists and pixels."""

import numpy as np
import pandas as pd
import pytest
from matplotlib import pyplot
from matplotlib.figure import Figure
from sklearn.decomposition import PCA
from sklearn.exceptions import NotFittedError

from gpudpc import plot
from gpudpc.plot.drawing import GREY, MOST_MARKERS, palette
from tests.samples import ESTIMATORS, WITH_PEAKS, blobs, make

X, TRUTH = blobs()


@pytest.fixture
def ax():
    """Axes that must also render once the test has drawn on them."""
    figure = Figure()
    yield figure.add_subplot()
    figure.draw_without_rendering()


def numbers(ax):
    return [int(text.get_text()) for text in ax.texts]


@pytest.mark.parametrize("name", ESTIMATORS)
def test_clusters_draws_each_row_in_its_colour_and_marks_the_peaks(ax, name):
    model = make(name).fit(X)
    assert plot.clusters(model, X, ax=ax) is ax
    points, peaks = ax.collections
    drawn = dict(zip(map(tuple, points.get_offsets()), points.get_facecolors()[:, :3], strict=True))
    np.testing.assert_array_equal(
        [drawn[tuple(row)] for row in X], palette(model.n_clusters_)[model.labels_]
    )
    np.testing.assert_array_equal(peaks.get_offsets(), X[model.peaks_])


def test_only_noise_is_grey_and_no_colour_repeats():
    colours = palette(5000)
    assert tuple(colours[-1]) == GREY
    assert np.ptp(colours[:-1], axis=1).min() > 0.1
    assert len(np.unique(colours, axis=0)) == 5001


@pytest.mark.parametrize("scale", [None, "standard"])
def test_wide_rows_are_projected_as_the_model_sees_them(ax, scale):
    wide = blobs(6)[0] * [1, 2, 3, 4, 5, 60] + 1e9
    plot.clusters(make("DPC", 3, scale=scale).fit(wide), wide, ax=ax)
    centred = wide - wide.mean(axis=0)
    expected = PCA(2).fit_transform(centred / centred.std(axis=0) if scale else centred)
    np.testing.assert_allclose(abs(ax.collections[0].get_offsets()), abs(expected), atol=1e-4)


def test_many_rows_become_an_image(ax):
    model = make("DPC", 3).fit(X)
    many, labels = blobs(sizes=(MOST_MARKERS, 500, 1))
    plot.clusters(model, many, labels=labels, ax=ax)
    (image,) = ax.images
    pixels, (left, right, bottom, top) = image.get_array(), image.get_extent()
    columns, rows = ((many - [left, bottom]) / [right - left, top - bottom] * len(pixels)).T
    shown = pixels[rows.astype(int), columns.astype(int)]
    np.testing.assert_array_equal(shown[:, :3], palette(3)[labels])
    assert shown[:, 3].min() > 0.5
    assert pixels[0, 0, 3] == 0


@pytest.mark.parametrize("shape", [(1, 1), (1, 5), (2, 3), (40, 1)])
def test_tiny_input(ax, shape):
    rows = np.random.default_rng(0).normal(size=shape)
    plot.clusters(make("DPC", 1).fit(rows), rows, ax=ax)
    assert np.isfinite(ax.collections[0].get_offsets()).sum() == 2 * len(rows)


def test_thousands_of_clusters_are_not_numbered(ax):
    rows = np.random.default_rng(0).random((6000, 2))
    plot.clusters(make("DPC", 5000).fit(rows), rows, ax=ax)
    assert len(ax.collections[1].get_offsets()) == 5000
    assert not ax.texts


def test_a_map_has_longitude_across_in_degrees(ax):
    rows = np.radians(X)
    plot.clusters(make("DPC", 3, metric="haversine").fit(rows), rows, ax=ax)
    np.testing.assert_allclose(ax.collections[0].get_offsets(), X[:, ::-1])


def test_column_names_stay_text(ax):
    frame = pd.DataFrame(X, columns=[r"cost $\bad{$", "$ and $"])
    plot.clusters(make("DPC", 3).fit(frame), frame, ax=ax)
    assert [ax.get_xlabel(), ax.get_ylabel()] == list(frame.columns)


@pytest.mark.parametrize("name", WITH_PEAKS)
def test_the_decision_graph_numbers_rows_that_recut_takes(ax, name):
    model = make(name, 3).fit(np.repeat(X, 2, axis=0))
    plot.decision_graph(model, n_candidates=4, ax=ax)
    rows = numbers(ax)
    assert set(rows[:3]) == set(model.peaks_)
    assert [text.xy for text in ax.texts] == [(model.density_[i], model.delta_[i]) for i in rows]
    assert set(model.recut(peaks=rows).peaks_) == set(rows)


def test_the_decision_graph_of_equal_rows(ax):
    plot.decision_graph(make("DPC").fit(np.ones((9, 2))), ax=ax)
    assert numbers(ax) == [0]


def test_results_on_a_device(cupy, ax):
    rows = cupy.asarray(X)
    model = make("DPC", 3, backend="gpu").fit(rows)
    plot.clusters(model, rows, ax=ax)
    np.testing.assert_array_equal(ax.collections[0].get_offsets(), X)
    assert set(numbers(plot.decision_graph(model, ax=Figure().add_subplot()))) > set(
        model.peaks_.get()
    )


def test_new_axes_by_default():
    pyplot.switch_backend("agg")
    ax = plot.decision_graph(make("DPC").fit(X))
    assert ax is pyplot.gca()
    pyplot.close(ax.figure)


def test_refusals(ax):
    with pytest.raises(NotFittedError):
        plot.clusters(make("DPC"), X, ax=ax)
    model = make("DCMDPC").fit(X)
    with pytest.raises(ValueError, match=r"labels=model\.predict"):
        plot.clusters(model, X[:5], ax=ax)
    with pytest.raises(ValueError, match="no decision graph"):
        plot.decision_graph(model, ax=ax)
    with pytest.raises(ValueError, match="no merge tree"):
        plot.tree(model, ax=ax)


def test_the_whole_tree_has_every_merge_at_its_height(ax):
    model = make("GraphDPC").fit(X)
    assert plot.tree(model, ax=ax) is ax
    branches, tips = ax.collections
    heights = [line[-1, 1] for line in branches.get_segments()]
    np.testing.assert_array_equal(sorted(heights), np.repeat(model.merge_tree_.linkage[:, 2], 2))
    assert len(tips.get_offsets()) == len(model.merge_tree_.labels)
    assert sorted(label.get_text() for label in ax.get_xticklabels()) == ["0", "1", "2"]


def test_a_pruned_tree_keeps_the_heavy_branches(ax):
    plot.tree(make("GraphDPC").fit(X), n_branches=3, ax=ax)
    branches, tips = ax.collections
    assert sorted(map(tuple, tips.get_facecolors()[:, :3])) == sorted(map(tuple, palette(3)[:3]))
    assert (branches.get_colors()[:, :3].sum(axis=1) == 0).sum() == 1  # joins two clusters


def test_a_tree_of_one_leaf(ax):
    plot.tree(make("GraphDPC").fit(X[:1]), ax=ax)
    assert ax.collections[1].get_offsets().tolist() == [[0, 0]]
