"""The state of a fitted model: as attributes, and flat for pickles and model files."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np

from gpudpc.backend import Backend
from gpudpc.backend.runs import gather
from gpudpc.index import Index
from gpudpc.methods.clustering import Clustering
from gpudpc.methods.membership import nearest_labels
from gpudpc.rows import all_on_host, hand_back
from gpudpc.scaling import Scaler
from gpudpc.training import Training, peak_rows, reopen_index

_WORKING_BYTES = 256  # for each point, beside its coordinates, when a model is used again

# Named groups of named values, each a NumPy array or something that JSON can hold.
Sections = dict[str, dict[str, Any]]


@dataclass(frozen=True)
class Fitted:
    """Everything that `predict` and `recut` need, as arrays of one backend."""

    index: Index
    training: Training
    scaler: Scaler
    analysis: Any
    clustering: Clustering


def row_attributes(fitted: Fitted, to_device: bool) -> dict[str, Any]:
    """Return the fitted attributes that a clustering of points gives the user's rows."""
    index, training, clustering = fitted.index, fitted.training, fitted.clustering
    backend, xp = index.backend, index.backend.xp
    points = training.row_points
    if len(training.weightless):
        points = xp.maximum(points, 0)
    arrays = {
        f"{name}_": gather(backend, values, points)
        for name in ("labels", "density", "delta", "halo")
        if (values := getattr(clustering, name)) is not None
    }
    arrays["labels_"][training.weightless] = nearest_labels(
        backend, clustering, training.weightless_distances, points[training.weightless]
    )
    arrays["peaks_"] = training.first_rows[clustering.peaks].astype(np.int64)
    if (centres := peak_rows(index, training, clustering.peaks)) is not None:
        arrays["cluster_centers_"] = centres
    attributes = {name: hand_back(backend, a, to_device) for name, a in arrays.items()}
    if clustering.radius is not None:
        attributes["radius_"] = float(clustering.radius)
    return attributes


def flatten(fitted: Fitted) -> Sections:
    """Return the state on the host."""
    sections = {name: part._asdict() for name, part in vars(fitted).items() if name != "index"}
    sections["index"] = fitted.index.layout()
    return {name: all_on_host(section) for name, section in sections.items()}


def restore(backend: Backend, sections: Sections, analysis_type: type) -> Fitted:
    """Put flat state on a backend."""

    def moved(name: str) -> dict[str, Any]:
        return {
            key: backend.asarray(value) if isinstance(value, np.ndarray) else value
            for key, value in sections[name].items()
            if key != "originals"  # only ever read a few rows at a time
        }

    return Fitted(
        reopen_index(backend, sections["index"], _WORKING_BYTES),
        Training(originals=sections["training"]["originals"], **moved("training")),
        Scaler(**sections["scaler"]),
        analysis_type(**moved("analysis")),
        Clustering(**moved("clustering")),
    )
