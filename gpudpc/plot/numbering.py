"""Numbers beside markers, placed so that they can be read."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.patheffects import withStroke

# Where a number may stand, in points from its marker, best first.
_OFFSETS = [(side, up) for up in (0, 12, 24, -12, 36, 48, 60, 72) for side in (-9, 9)]
_DIGIT_POINTS = 6
_LINE_POINTS = 11
_OUTLINE = [withStroke(linewidth=3, foreground="white")]


def write_numbers(ax: Axes, numbers: np.ndarray, places: np.ndarray) -> None:
    """Write each number beside its marker at (m, 2) `places`, clear of the others."""
    ax.autoscale_view()
    ax.apply_aspect()
    markers = ax.transData.transform(places) * 72 / ax.figure.dpi
    taken = [(x, y, 4.0) for x, y in markers]  # boxes one line high: centre and half width
    for number, place, (x, y) in zip(numbers, places, markers, strict=True):
        half = len(str(number)) * _DIGIT_POINTS / 2
        boxes = [(x + side + np.sign(side) * half, y + up, half) for side, up in _OFFSETS]
        gaps = np.abs(np.array(boxes)[:, None, :2] - np.array(taken)[:, :2])
        clashes = (gaps[..., 0] < half + np.array(taken)[:, 2]) & (gaps[..., 1] < _LINE_POINTS)
        best = int(clashes.sum(axis=1).argmin())
        taken.append(boxes[best])
        side, up = _OFFSETS[best]
        line = {"arrowstyle": "-", "linewidth": 0.5, "shrinkA": 0, "relpos": (side < 0, 0.5)}
        ax.annotate(
            str(number),
            tuple(place),
            (side, up),
            textcoords="offset points",
            ha="right" if side < 0 else "left",
            va="center",
            fontsize=9,
            path_effects=_OUTLINE,
            arrowprops=line if up else None,
        )
