"""Lay rows of any width out on a plane."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn.utils.extmath import randomized_svd

_SAMPLE_VALUES = 1 << 22
_CHUNK_VALUES = 1 << 22


class Plane(NamedTuple):
    """A map from (m, d) rows to (m, 2) places, and what its axes mean."""

    place: Callable[[np.ndarray], np.ndarray]
    x_name: str
    y_name: str


def choose_plane(model: Any, rows: np.ndarray) -> Plane:
    """Use the columns themselves if there are two, and else the first two principal components."""
    width = rows.shape[1]
    names = list(getattr(model, "feature_names_in_", ["first column", "second column"]))
    if model.metric == "haversine":
        return Plane(lambda rows: np.degrees(rows[:, ::-1]), "longitude (°)", "latitude (°)")
    if width == 2:
        return Plane(lambda rows: rows, *names)
    if width == 1:
        return Plane(lambda rows: np.repeat(rows, 2, axis=1), names[0], "cluster")
    return _principal_plane(model, rows)


def _principal_plane(model: Any, rows: np.ndarray) -> Plane:
    """Project rows as the model sees them: scaled, or of unit length."""

    def as_floats(rows: np.ndarray) -> np.ndarray:
        values = np.asarray(rows, np.float64)
        if model.metric != "cosine":
            return values
        return values / np.sqrt(np.einsum("ij,ij->i", values, values))[:, None]

    width = rows.shape[1]
    size = min(len(rows), max(_SAMPLE_VALUES // max(width, 64), 100))
    sample = as_floats(rows[np.sort(np.random.default_rng(0).choice(len(rows), size, False))])
    centre = sample.mean(axis=0)
    sample = sample - centre
    spread = np.ones(width)
    if model.metric == "euclidean" and model.scale is not None:
        spread = np.ptp(sample, axis=0) if model.scale == "minmax" else sample.std(axis=0)
        spread[spread == 0] = 1
        sample /= spread
    # The zero row keeps a sample of one row at two components.
    _, lengths, axes = randomized_svd(np.vstack([sample, np.zeros(width)]), 2, random_state=0)
    shares = lengths**2 / (np.square(sample).sum() or 1)
    basis = (axes / spread).T
    step = _CHUNK_VALUES // width + 1

    def place(rows: np.ndarray) -> np.ndarray:
        places = np.empty((len(rows), 2))
        for start in range(0, len(rows), step):
            places[start : start + step] = (as_floats(rows[start : start + step]) - centre) @ basis
        return places

    names = (f"principal component {i + 1} ({shares[i]:.0%} of the variance)" for i in (0, 1))
    return Plane(place, *names)
