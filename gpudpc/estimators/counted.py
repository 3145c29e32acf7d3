"""What the estimators with a count share: `n_clusters` and `recut`."""

from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np

from gpudpc import progress
from gpudpc.backend import Array, on_device
from gpudpc.checks import check_count
from gpudpc.estimators.base import Clusterer
from gpudpc.estimators.fitted import Fitted
from gpudpc.methods.membership import number_by_weight
from gpudpc.rows import to_numpy


class CountedClusterer(Clusterer):
    """A clusterer with `n_clusters`, which the subclass stores, and `recut`."""

    n_clusters: int | None
    _takes_peaks: ClassVar[bool] = True

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_count("n_clusters", self.n_clusters, optional=True)

    def _check_size(self, n_points: int) -> None:
        if self.n_clusters is not None and self.n_clusters > n_points:
            raise ValueError(
                f"n_clusters={self.n_clusters} is more than the {n_points} distinct "
                f"row{'s' * (n_points > 1)} of X (n_samples={n_points})."
            )

    def recut(self, n_clusters: int | None = None, *, peaks: Any = None) -> Self:
        """Return a new fitted estimator with another count, from the searches already made.

        Parameters
        ----------
        n_clusters : int, optional
            The result equals a fresh fit with this count. None finds the count.
        peaks : sequence of int, optional
            Row numbers of the centres, as picked on the decision graph.
        """
        fitted = self._fitted()
        index, weights, positions = fitted.index, fitted.training.weights, None
        if peaks is not None:
            positions = self._check_peaks(fitted, peaks)
            if n_clusters not in (None, len(positions)):
                raise ValueError(f"n_clusters is {n_clusters}, but {len(positions)} peaks came.")
            n_clusters = len(positions)
        model = type(self)(**self._parameters_as_fitted())
        model.n_clusters = n_clusters
        model._check_parameters()
        model._check_size(index.size)
        with progress.shown(self.verbose):
            clustering = model._cut(index, weights, fitted.analysis, positions)
        fitted = replace(fitted, clustering=number_by_weight(index, weights, clustering))
        model._publish(fitted, self._facts(), on_device(self.labels_))
        return model

    def _check_peaks(self, fitted: Fitted, peaks: Any) -> Array:
        """Return the positions of the rows that the user picked."""
        if not self._takes_peaks:
            raise ValueError(
                f"{type(self).__name__} has no decision graph to pick peaks on. Give a count."
            )
        backend, training, rows = fitted.index.backend, fitted.training, to_numpy(peaks)
        if rows.ndim != 1 or not len(rows) or rows.dtype.kind not in "iu":
            raise ValueError(f"peaks must be a list of one or more row numbers; got {peaks!r}.")
        n_rows = len(training.row_points)
        for bad, cause in (
            ((rows < 0) | (rows >= n_rows), f"is not in 0..{n_rows - 1}"),
            (np.isin(rows, backend.to_host(training.weightless)), "has a weight of 0"),
        ):
            if bad.any():
                raise ValueError(f"peaks holds row {rows[bad][0]}, which {cause}.")
        positions = training.row_points[backend.asarray(rows)]
        _, first = np.unique(backend.to_host(positions), return_index=True)
        if len(first) < len(rows):
            raise ValueError(
                f"peaks must be distinct points, but row {np.delete(rows, first)[0]} equals an "
                "earlier one."
            )
        return positions
