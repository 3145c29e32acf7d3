"""What the pictures share: axes, colours, and points by the million."""

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import hsv_to_rgb

GREY = (0.7, 0.7, 0.7)
MOST_MARKERS = 50_000  # more points than this are drawn as an image
_FEWEST_PIXELS, _MOST_PIXELS = 250, 600  # along a side
_CHUNK = 1 << 20
_GOLDEN = (5**0.5 - 1) / 2


def axes_or_new(ax: Axes | None) -> Axes:
    """Return `ax`, or the axes of a new pyplot figure."""
    if ax is not None:
        return ax
    from matplotlib import pyplot

    return pyplot.subplots(figsize=(8, 6), layout="constrained")[1]


def palette(n_clusters: int) -> np.ndarray:
    """Return (n_clusters + 1, 3) colours, to index by label. Only the last, for -1, is grey."""
    pairs = np.delete(colormaps["tab20"](np.arange(20))[:, :3].reshape(10, 2, 3), 7, axis=0)
    steps = np.arange(max(0, n_clusters - 18))
    hsv = [steps * _GOLDEN % 1, 0.95 - 0.4 * (steps % 2), 0.95 - 0.17 * (steps % 3)]
    colours = np.concatenate([pairs[:, 0], pairs[:, 1], hsv_to_rgb(np.stack(hsv, axis=1))])
    return np.concatenate([colours[:n_clusters], [GREY]])


def counted(count: int, noun: str) -> str:
    """Return text such as "1 cluster" or "5,000 clusters"."""
    return f"{count:,} {noun}{'s' * (count != 1)}"


def draw_points(
    ax: Axes, x: np.ndarray, y: np.ndarray, labels: np.ndarray, colours: np.ndarray
) -> None:
    """Draw every point in its label's colour, with noise beneath the rest."""
    if len(x) > MOST_MARKERS:
        _draw_image(ax, x, y, labels, colours)
        return
    order = np.argsort(labels >= 0, kind="stable")
    size = np.clip(20_000 / len(x), 1.5, 25)
    dense = len(x) > 5000  # keeps an SVG or a PDF small
    ax.scatter(x[order], y[order], size, colours[labels[order]], linewidths=0, rasterized=dense)


def draw_peaks(ax: Axes, x: np.ndarray, y: np.ndarray, colours: np.ndarray) -> None:
    """Mark the peaks, more lightly the more there are."""
    size = float(np.clip(3000 / max(len(x), 1), 2, 70))
    ax.scatter(x, y, size, colours, marker="D", edgecolors="black", linewidths=size**0.5 / 7)


def _draw_image(
    ax: Axes, x: np.ndarray, y: np.ndarray, labels: np.ndarray, colours: np.ndarray
) -> None:
    """Give each pixel its highest label, so that small clusters show, and shade it by its count."""
    (left, right), (bottom, top) = _limits(x), _limits(y)
    side = int(np.clip(len(x) ** 0.5 / 2, _FEWEST_PIXELS, _MOST_PIXELS))
    counts = np.zeros(side**2, np.int64)
    shown = np.full(side**2, -1, labels.dtype)
    for start in range(0, len(x), _CHUNK):
        part = slice(start, start + _CHUNK)
        pixels = _pixel(y[part], bottom, top, side) * side + _pixel(x[part], left, right, side)
        counts += np.bincount(pixels, minlength=len(counts))
        np.maximum.at(shown, pixels, labels[part])
    opacity = (counts > 0) * (0.55 + 0.45 * np.log1p(counts) / np.log1p(counts.max()))
    image = np.column_stack([colours[shown], opacity.clip(0, 1)]).reshape(side, side, 4)
    ax.imshow(image, origin="lower", extent=(left, right, bottom, top), aspect="auto")


def _limits(values: np.ndarray) -> tuple[float, float]:
    low, high = float(values.min()), float(values.max())
    margin = 0.04 * (high - low) or 0.04 * abs(high) or 1.0
    return low - margin, high + margin


def _pixel(values: np.ndarray, low: float, high: float, side: int) -> np.ndarray:
    places = np.subtract(values, low, dtype=np.float64) * (side / (high - low))
    return places.astype(np.intp).clip(0, side - 1)
