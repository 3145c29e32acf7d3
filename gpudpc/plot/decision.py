"""The decision graph."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from sklearn.utils.validation import check_is_fitted

from gpudpc.checks import check_count
from gpudpc.plot.drawing import axes_or_new, counted, draw_peaks, draw_points, palette
from gpudpc.plot.numbering import write_numbers
from gpudpc.rows import to_numpy

_SPARE_CANDIDATES = 5
_MOST_CANDIDATES = 30


def decision_graph(model: Any, *, n_candidates: int | None = None, ax: Axes | None = None) -> Axes:
    """Draw each row's density against its distance to a denser row. Peaks stand out at the top.

    The model's peaks are diamonds. The best candidates carry their row numbers, which
    `model.recut(peaks=...)` takes.

    Parameters
    ----------
    model : a fitted DPC, FCDPC or NGMM
    n_candidates : int, optional
        How many rows to number: the peaks first, then by falling density × delta. By default, five
        more than the clusters, and at most 30.
    ax : Matplotlib axes, optional
    """
    check_is_fitted(model)
    check_count("n_candidates", n_candidates, optional=True)
    if not hasattr(model, "delta_"):
        raise ValueError(f"{type(model).__name__} has no decision graph; DPC, FCDPC and NGMM do.")
    density, delta, labels, peaks = (
        to_numpy(values) for values in (model.density_, model.delta_, model.labels_, model.peaks_)
    )
    finite = np.isfinite(delta)
    delta = np.where(finite, delta, 1.1 * delta.max(where=finite, initial=0) or 1)
    count = n_candidates or min(len(peaks) + _SPARE_CANDIDATES, _MOST_CANDIDATES)
    candidates = _candidates(density, delta, peaks, count)
    others = candidates[len(peaks) :]

    ax = axes_or_new(ax)
    colours = palette(len(peaks))
    draw_points(ax, density, delta, labels, colours)
    ax.scatter(density[others], delta[others], 25, colours[labels[others]], edgecolors="black")
    draw_peaks(ax, density[peaks], delta[peaks], colours[:-1])
    ax.set_title(f"{type(model).__name__}: {counted(len(peaks), 'peak')}; numbers are rows")
    ax.set(xlabel="density", ylabel="delta: distance to a denser row")
    ax.margins(0.08, 0.12)
    write_numbers(ax, candidates, np.column_stack([density[candidates], delta[candidates]]))
    return ax


def _candidates(
    density: np.ndarray, delta: np.ndarray, peaks: np.ndarray, count: int
) -> np.ndarray:
    """Return up to `count` rows, peaks first. Of rows at the same place, one stands for all."""
    scores = (density - min(density.min(), 0)) * delta
    chosen = peaks[np.argsort(-scores[peaks], kind="stable")][:count].tolist()
    for place in range(count):
        if place == len(chosen):
            if scores[best := int(scores.argmax())] == -np.inf:
                break
            chosen.append(best)
        same = np.flatnonzero(delta == delta[chosen[place]])
        scores[same[density[same] == density[chosen[place]]]] = -np.inf
    return np.array(chosen, np.intp)
