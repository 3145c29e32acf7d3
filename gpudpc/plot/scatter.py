"""The picture of the clusters."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator
from sklearn.utils.validation import check_is_fitted

from gpudpc.plot.drawing import axes_or_new, counted, draw_peaks, draw_points, palette
from gpudpc.plot.numbering import write_numbers
from gpudpc.plot.projection import choose_plane
from gpudpc.rows import check_finite, check_rows, to_numpy

_MOST_NUMBERED = 40
_MOST_STRETCH = 4  # axes whose ranges differ by more than this get separate scales


def clusters(model: Any, X: Any, *, labels: Any = None, ax: Axes | None = None) -> Axes:
    """Draw the rows in their clusters' colours, with noise in grey and a diamond on each peak.

    Parameters
    ----------
    model : a fitted estimator
    X : array-like of shape (n_rows, n_columns)
        The rows that it was fitted on. More than two columns are projected on their first two
        principal components.
    labels : array-like of shape (n_rows,), optional
        Labels from `predict`, where X holds other rows.
    ax : Matplotlib axes, optional
    """
    check_is_fitted(model)
    rows = to_numpy(check_rows(X))
    check_finite(rows)
    shown = to_numpy(model.labels_ if labels is None else labels)
    if rows.shape != (len(shown), model.n_features_in_):
        raise ValueError(
            f"X has shape {rows.shape}, but there are {len(shown):,} labels and the model takes "
            f"{model.n_features_in_} columns. For new rows, pass labels=model.predict(X)."
        )
    plane = choose_plane(model, rows)
    x, y = plane.place(rows).T
    peak_x, peak_y = plane.place(_peak_rows(model, rows, labels is None)).T
    if one_column := rows.shape[1] == 1:
        y, peak_y = shown, np.arange(len(peak_x))

    ax = axes_or_new(ax)
    colours = palette(model.n_clusters_)
    draw_points(ax, x, y, shown, colours)
    draw_peaks(ax, peak_x, peak_y, colours[: len(peak_x)])

    noise = np.count_nonzero(shown < 0)
    title = f"{counted(model.n_clusters_, 'cluster')}, {counted(len(rows), 'row')}"
    ax.set_title(f"{type(model).__name__}: {title}" + f", {noise:,} of them noise" * bool(noise))
    ax.set_xlabel(plane.x_name, parse_math=False, usetex=False)
    ax.set_ylabel(plane.y_name, parse_math=False, usetex=False)
    if one_column:
        ax.yaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    else:
        _keep_shapes(ax, x, y, on_globe=model.metric == "haversine")
    if len(peak_x) <= _MOST_NUMBERED:
        write_numbers(ax, np.arange(len(peak_x)), np.column_stack([peak_x, peak_y]))
    return ax


def _peak_rows(model: Any, rows: np.ndarray, fitted_rows: bool) -> np.ndarray:
    if hasattr(model, "cluster_centers_"):
        return to_numpy(model.cluster_centers_)
    return rows[to_numpy(model.peaks_)] if fitted_rows else rows[:0]  # precomputed distances


def _keep_shapes(ax: Axes, x: np.ndarray, y: np.ndarray, *, on_globe: bool) -> None:
    """Draw both axes to one scale, so that a round cluster looks round, unless it would be lost."""
    width, height = (float(values.max()) - float(values.min()) for values in (x, y))
    aspect = 1 / np.cos(np.radians(float(y.min()) + height / 2)) if on_globe else 1.0
    if width / _MOST_STRETCH < aspect * height < width * _MOST_STRETCH:
        ax.set_aspect(aspect)
