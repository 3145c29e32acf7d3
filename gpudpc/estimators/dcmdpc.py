"""DCMDPC."""

from typing import Any

from gpudpc.backend import Array
from gpudpc.checks import check_number
from gpudpc.estimators.base import Clusterer
from gpudpc.index import Index
from gpudpc.methods.clustering import Clustering
from gpudpc.methods.radius import dcmdpc


class DCMDPC(Clusterer):
    """Density-peak clustering by decentralized and weighted merging (Zhao, Wang and Chen).

    Dense points within the radius of each other form the clusters, which then spread outwards by
    votes. It needs no count, and labels -1 what no cluster reaches.

    Parameters
    ----------
    radius_factor : float or None
        Sets the radius to this times the mean distance between rows, over their kurtosis.
    min_density : float or None
        A point is a core if the rows within its radius, itself included, weigh more than this.
        None chooses it from the data.
    radius : float or None
        The radius, in scaled units. With neither this nor `radius_factor`, it is chosen from the
        data and the time is near linear.
    backend, scale, metric, neighbors, n_jobs, memory_limit, client, verbose
        As for every estimator.

    Attributes
    ----------
    radius_ : float
        The radius that was used, in scaled units.
    labels_, n_clusters_, density_, peaks_, cluster_centers_
        As for every estimator. A cluster's peak is its densest row.
    """

    _Analysis = dcmdpc.Analysis

    def __init__(
        self,
        *,
        radius_factor: float | None = None,
        min_density: float | None = None,
        radius: float | None = None,
        backend: str = "auto",
        scale: str | None = "minmax",
        metric: str = "euclidean",
        neighbors: str = "auto",
        n_jobs: int | None = None,
        memory_limit: int | str | None = None,
        client: Any = None,
        verbose: bool = False,
    ) -> None:
        super().__init__(
            backend=backend,
            scale=scale,
            metric=metric,
            neighbors=neighbors,
            n_jobs=n_jobs,
            memory_limit=memory_limit,
            client=client,
            verbose=verbose,
        )
        self.radius_factor = radius_factor
        self.min_density = min_density
        self.radius = radius

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_number("radius_factor", self.radius_factor)
        check_number("min_density", self.min_density, zero=True)
        check_number("radius", self.radius)
        if self.radius_factor is not None and self.radius is not None:
            raise ValueError(
                f"Give radius_factor or radius, not both; got radius_factor="
                f"{self.radius_factor!r} and radius={self.radius!r}."
            )

    def _bytes_per_point(self, n_points: int, n_columns: int) -> int:
        return dcmdpc.bytes_per_point(
            n_points, n_columns, self.radius_factor is None and self.radius is None
        )

    def _analyse(self, index: Index, weights: Array) -> dcmdpc.Analysis:
        return dcmdpc.analyse(index, weights, self.radius_factor, self.min_density, self.radius)

    def _cut(self, index: Index, weights: Array, analysis: Any, peaks: Array | None) -> Clustering:
        return dcmdpc.Analysis.clustering(analysis)
