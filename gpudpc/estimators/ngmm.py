"""NGMM."""

from typing import Any

from gpudpc.backend import Array
from gpudpc.backend.paths import ENGINES
from gpudpc.checks import check_choice, check_count
from gpudpc.estimators.counted import CountedClusterer
from gpudpc.index import Index
from gpudpc.methods import ngmm
from gpudpc.methods.clustering import Clustering


class NGMM(CountedClusterer):
    """Density peaks on the mutual-neighbour graph, with merging of micro-clusters (DPC-NGMM).

    Distances run along the graph, so clusters may be long, curved or nested. The result is that
    of the method with all pairs of geodesics, but no such matrix is formed. Large noisy clusters
    that touch suit `GraphDPC` better.

    Parameters
    ----------
    n_clusters : int or None
        The number of clusters. None finds it from the cores' scores.
    n_neighbors : int
        Two points are joined if each is among the other's `n_neighbors` nearest.
    similarity : "mean" or "sum"
        Divide two micro-clusters' total similarity by the product of their weights, or by the
        sum, as the paper prints it. "sum" takes quadratic time.
    geodesics : "auto", "native" or "cugraph"
        The engine for shortest paths. "auto" is "native". "cugraph" needs the GPU backend and
        pylibcugraph, and takes quadratic time. Both give the same result.
    backend, scale, metric, neighbors, n_jobs, memory_limit, client, verbose
        As for every estimator.

    Attributes
    ----------
    delta_ : array of shape (n_rows,)
        For a core (a point denser than its neighbours), the geodesic to the nearest denser core.
        The densest cores of the graph's components share one large value. Other rows have 0.
    labels_, n_clusters_, density_, peaks_, cluster_centers_
        As for every estimator.
    """

    _Analysis = ngmm.Analysis
    _takes_sparse_graph = True

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        n_neighbors: int = 10,
        similarity: str = "mean",
        geodesics: str = "auto",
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
        self.n_clusters = n_clusters
        self.n_neighbors = n_neighbors
        self.similarity = similarity
        self.geodesics = geodesics

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_count("n_neighbors", self.n_neighbors)
        check_choice("similarity", self.similarity, ("mean", "sum"))
        check_choice("geodesics", self.geodesics, ENGINES)

    def _bytes_per_point(self, n_points: int, n_columns: int) -> int:
        return ngmm.bytes_per_point(min(int(self.n_neighbors), n_points), self.geodesics)

    def _analyse(self, index: Index, weights: Array) -> ngmm.Analysis:
        options = (int(self.n_neighbors), self.similarity, self.geodesics)
        return ngmm.analyse(index, weights, self.n_clusters, *options)

    def _cut(self, index: Index, weights: Array, analysis: Any, peaks: Array | None) -> Clustering:
        return ngmm.cut(index, weights, analysis, self.n_clusters, peaks, self.similarity)
