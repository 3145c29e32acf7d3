"""What all the estimators share: fitting, predicting and saving."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from numbers import Integral
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from gpudpc import memory, progress
from gpudpc.backend import Array, Backend, on_device
from gpudpc.backend.switch import BACKENDS, open_backend
from gpudpc.checks import check_choice, check_count, check_flag
from gpudpc.distributed import address_of, spread
from gpudpc.estimators.fitted import Fitted, Sections, flatten, restore, row_attributes
from gpudpc.frames import find_offsets, less_offsets
from gpudpc.index import Index, Neighbors
from gpudpc.index.build import NEIGHBORS
from gpudpc.methods.clustering import Clustering
from gpudpc.methods.membership import N_VOTERS, nearest_labels, number_by_weight, vote
from gpudpc.model_file import write_model
from gpudpc.precomputed import check_distances, index_distances, to_points
from gpudpc.rows import check_finite, check_rows, check_weights, hand_back, to_numpy
from gpudpc.scaling import METRICS, SCALES, Scaler, coordinates
from gpudpc.training import Training, index_rows

# These say where and how a job runs, and never change its result.
_RESOURCES = ("backend", "n_jobs", "memory_limit", "client", "verbose")
# Fitted attributes that describe the search, and so do not change with the count.
_FACTS = ("backend_", "neighbors_", "recall_", "n_features_in_", "feature_names_in_")
_NEW_ROW_BYTES = 64


class Clusterer(ClusterMixin, BaseEstimator):
    """Turns rows into points and an index, runs a method on them, and labels the rows.

    A subclass lists every parameter in its own `__init__`, stores its own, passes the shared ones
    here, and fills in `_bytes_per_point`, `_analyse` and `_cut`.
    """

    # A NamedTuple of backend arrays, Python numbers and None: what `_analyse` returns. It is saved
    # with the model field by field, and its arrays follow the index's positions.
    _Analysis: ClassVar[Any]
    _takes_sparse_graph: ClassVar[bool] = False

    # An unpickled model stays flat until it is first used, since only then is its backend known.
    _state: Fitted | Sections
    _fitted_parameters: dict[str, Any]

    def __init__(
        self,
        *,
        backend: str,
        scale: str | None,
        metric: str,
        neighbors: str,
        n_jobs: int | None,
        memory_limit: int | str | None,
        client: Any,
        verbose: bool,
    ) -> None:
        self.backend = backend
        self.scale = scale
        self.metric = metric
        self.neighbors = neighbors
        self.n_jobs = n_jobs
        self.memory_limit = memory_limit
        self.client = client
        self.verbose = verbose

    def _check_parameters(self) -> None:
        """Raise ValueError for a bad parameter. Overrides call this too."""
        check_choice("backend", self.backend, BACKENDS)
        check_choice("scale", self.scale, SCALES)
        check_choice("metric", self.metric, METRICS)
        check_choice("neighbors", self.neighbors, NEIGHBORS)
        if not (isinstance(self.n_jobs, Integral) and self.n_jobs < 0):
            check_count("n_jobs", self.n_jobs, optional=True)
        if self.verbose not in (0, 1):
            check_flag("verbose", self.verbose)
        memory.parse_limit(self.memory_limit)
        address_of(self.client)

    def _check_size(self, n_points: int) -> None:
        """Raise ValueError if the parameters do not suit this many distinct rows."""

    def _bytes_per_point(self, n_points: int, n_columns: int) -> int:
        """Bound the method's peak memory per point, less the index and `backend.memory` tiles."""
        raise NotImplementedError

    def _analyse(self, index: Index, weights: Array) -> Any:
        """Do the costly work that does not depend on the count. Weights are float64, above 0."""
        raise NotImplementedError

    def _cut(self, index: Index, weights: Array, analysis: Any, peaks: Array | None) -> Clustering:
        """Label the points, leaving `analysis` unchanged.

        `peaks` holds distinct positions that the user picked, or is None. `self.n_clusters`, where
        there is one, is None or in 1..index.size.
        """
        raise NotImplementedError

    def fit(
        self,
        X: Any,
        y: Any = None,
        sample_weight: Any = None,
        *,
        feature_names: Sequence[str] | None = None,
    ) -> Self:
        """Cluster the rows of X. A fit that fails leaves the estimator as it was.

        Parameters
        ----------
        X : array-like of shape (n_rows, n_columns)
            Real numbers on the host or on a CUDA device; distances for `metric="precomputed"`.
        y : ignored
        sample_weight : array-like of shape (n_rows,), optional
            A whole weight counts as that many copies of its row. A row of weight 0 does not shape
            the clusters, and is labelled as by `predict`.
        feature_names : sequence of str, optional
            Column names for `feature_names_in_`, where X is a plain array.
        """
        self._check_parameters()
        backend = self._open_backend(self.backend)
        rows = self._check_input(X, self.metric)
        row_weights = check_weights(backend, sample_weight, rows.shape[0])
        facts = self._column_facts(X, rows, feature_names)
        with progress.shown(self.verbose):
            index, training, scaler = self._index_input(backend, X, rows, row_weights)
            self._check_size(index.size)
            with spread(index, self.client, self.backend, self.memory_limit) as searcher:
                analysis = self._analyse(searcher, training.weights)
                clustering = self._cut(searcher, training.weights, analysis, None)
            progress.stage("labelling rows")
            clustering = number_by_weight(index, training.weights, clustering)
            facts["backend_"] = backend.name
            facts["neighbors_"] = "exact" if index.recall is None else "approximate"
            facts["recall_"] = 1.0 if index.recall is None else index.recall
            self._publish(
                Fitted(index, training, scaler, analysis, clustering), facts, on_device(X)
            )
        return self

    def fit_predict(
        self, X: Any, y: Any = None, sample_weight: Any = None, **options: Any
    ) -> Array:
        """Cluster the rows of X, and return `labels_`."""
        return self.fit(X, sample_weight=sample_weight, **options).labels_

    def predict(self, X: Any) -> Array:
        """Give each row the label of its nearest training point.

        For a model that marks noise, a row out of every cluster's reach is -1.
        """
        fitted, rows = self._new_rows(X)
        backend = fitted.index.backend
        labels = backend.xp.empty(rows.shape[0], np.int32)
        for part, (distances, points) in self._search_rows(fitted, rows, 1):
            labels[part] = nearest_labels(backend, fitted.clustering, distances[:, 0], points[:, 0])
        return hand_back(backend, labels, on_device(X))

    def predict_proba(self, X: Any) -> Array:
        """Return each cluster's share of a weighted vote among a row's nearest training points.

        Rows sum to 1, and the largest share is that of `predict`'s label wherever that is not -1.
        """
        fitted, rows = self._new_rows(X)
        backend, shape = fitted.index.backend, (rows.shape[0], self.n_clusters_)
        what = f"A matrix of {shape[0]:,} x {shape[1]:,} shares"
        memory.require(backend, shape[0] * shape[1] * 8, what, "Pass fewer rows at a time.")
        shares = backend.xp.empty(shape)
        k = min(N_VOTERS, fitted.index.size)
        for part, voters in self._search_rows(fitted, rows, k):
            vote(backend, fitted.clustering, fitted.training.weights, voters, shares[part])
        return hand_back(backend, shares, on_device(X))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the fitted model to one file, atomically. `gpudpc.load` opens it on any machine."""
        check_is_fitted(self)
        facts = self._facts()
        if "feature_names_in_" in facts:
            facts["feature_names_in_"] = list(facts["feature_names_in_"])
        method = next(kind for kind in type(self).__mro__ if kind.__module__.startswith("gpudpc."))
        described: Sections = {
            "model": {"method": method.__name__},
            "parameters": self._parameters_as_fitted() | {"client": None},
            "facts": facts,
        }
        write_model(path, described | self._flat_state())

    @classmethod
    def _from_sections(cls, sections: Sections) -> Self:
        model, facts = cls(**sections["parameters"]), sections["facts"]
        model._check_parameters()
        if "feature_names_in_" in facts:
            facts["feature_names_in_"] = np.array(facts["feature_names_in_"], object)
        facts = {name: facts[name] for name in _FACTS if name in facts}
        model._publish(restore(open_backend("cpu"), sections, cls._Analysis), facts, False)
        model._state = sections
        return model

    def _open_backend(self, name: str) -> Backend:
        backend = open_backend(name, self.n_jobs)
        backend.memory = memory.parse_limit(self.memory_limit) or backend.memory
        return backend

    def _check_input(self, X: Any, metric: str) -> Any:
        if metric == "precomputed":
            return check_distances(X, self._takes_sparse_graph)
        return check_rows(X)

    def _index_input(
        self, backend: Backend, X: Any, rows: Any, row_weights: Array | None
    ) -> tuple[Index, Training, Scaler]:
        """Index `rows`, the checked form of X."""
        if self.metric == "precomputed":
            index, training = index_distances(backend, rows, row_weights, self._bytes_per_point)
            return index, training, Scaler(self.metric, "float64")
        offsets = find_offsets(X, rows) if self.metric == "euclidean" else None
        index, training, scaler = index_rows(
            backend,
            less_offsets(X, rows, offsets),
            row_weights,
            self._bytes_per_point,
            metric=self.metric,
            scale=self.scale,
            neighbors=self.neighbors,
        )
        if offsets is not None:
            training = training._replace(originals=rows.copy())
        return index, training, scaler._replace(frame_offsets=offsets)

    def _column_facts(self, X: Any, rows: Any, names: Sequence[str] | None) -> dict[str, Any]:
        facts: dict[str, Any] = {"n_features_in_": rows.shape[1]}
        if hasattr(X, "columns"):
            blank = self.__sklearn_clone__()
            validate_data(blank, X, skip_check_array=True)
            facts = blank._facts()
        if names is not None:
            if len(names) != rows.shape[1]:
                raise ValueError(f"X has {rows.shape[1]} columns, but {len(names)} feature_names.")
            facts["feature_names_in_"] = np.array([str(name) for name in names], object)
        return facts

    def _facts(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in _FACTS if hasattr(self, name)}

    def _parameters_as_fitted(self) -> dict[str, Any]:
        return self._fitted_parameters | {name: getattr(self, name) for name in _RESOURCES}

    def _publish(self, fitted: Fitted, facts: dict[str, Any], to_device: bool) -> None:
        """Replace all the fitted attributes at once."""
        attributes = facts | row_attributes(fitted, to_device)
        for name in [name for name in vars(self) if name.endswith("_") and name[0] != "_"]:
            delattr(self, name)
        for name, value in attributes.items():
            setattr(self, name, value)
        self.labels_: Array = attributes["labels_"]
        self.n_clusters_ = len(fitted.clustering.peaks)
        self._state = fitted
        self._resources = (self.backend, self.n_jobs, self.memory_limit)
        self._fitted_parameters = {
            name: value
            for name, value in self.get_params(deep=False).items()
            if name not in _RESOURCES
        }

    def _flat_state(self) -> Sections:
        return flatten(self._state) if isinstance(self._state, Fitted) else self._state

    def _fitted(self) -> Fitted:
        """Return the fitted state, on the backend that the parameters now ask for."""
        check_is_fitted(self)
        state, resources = self._state, (self.backend, self.n_jobs, self.memory_limit)
        if not isinstance(state, Fitted) or resources != self._resources:
            # A model that was fitted on a GPU must also work where there is none.
            travelled = self.backend == self._resources[0] == "gpu"
            backend = self._open_backend("auto" if travelled else self.backend)
            state = self._state = restore(backend, self._flat_state(), self._Analysis)
            self._resources = resources
        return state

    def _new_rows(self, X: Any) -> tuple[Fitted, Any]:
        fitted = self._fitted()
        rows = self._check_input(X, fitted.scaler.metric)
        if hasattr(X, "columns"):
            validate_data(self, X, reset=False, skip_check_array=True)
        elif rows.shape[1] != (expected := self._facts()["n_features_in_"]):
            raise ValueError(
                f"X has {rows.shape[1]} features, but {type(self).__name__} is expecting "
                f"{expected} features as input."
            )
        if fitted.scaler.metric != "precomputed":
            check_finite(rows)
        return fitted, less_offsets(X, rows, fitted.scaler.frame_offsets)

    def _search_rows(self, fitted: Fitted, rows: Any, k: int) -> Iterator[tuple[slice, Neighbors]]:
        """Find the k nearest points to new rows, in parts that fit the memory budget."""
        index, backend = fitted.index, fitted.index.backend
        if index.dimension is None:
            yield slice(None), index.query(to_points(index, fitted.training, rows), k)
            return
        row_bytes = _NEW_ROW_BYTES * k + 32 * index.dimension
        step = max(1, min(backend.memory // 2, 1 << 30) // row_bytes)
        with progress.shown(self.verbose):
            for start in range(0, len(rows), step):
                progress.stage("finding the nearest points")
                part = slice(start, start + step)
                yield part, index.query(coordinates(backend, fitted.scaler, rows, part), k)

    def __sklearn_clone__(self) -> Self:
        return type(self)(**self.get_params() | {"client": address_of(self.client)})

    def __getstate__(self) -> dict[str, Any]:
        state = {
            name: to_numpy(value) if on_device(value) else value
            for name, value in super().__getstate__().items()
        }
        state["client"] = address_of(self.client)
        if "_state" in state:
            state["_state"] = self._flat_state()
        return state

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        tags.input_tags.sparse = self.metric == "precomputed" and self._takes_sparse_graph
        return tags
