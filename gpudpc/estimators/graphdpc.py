"""GraphDPC."""

from typing import Any

from gpudpc.backend import Array
from gpudpc.checks import check_count, check_flag, check_number
from gpudpc.estimators.counted import CountedClusterer
from gpudpc.index import Index
from gpudpc.methods import graphdpc
from gpudpc.methods.clustering import Clustering


class GraphDPC(CountedClusterer):
    """Density peaks on the neighbour graph, merged into a tree that is cut where the evidence is.

    It needs no length scale and no count, and takes near-linear time. It suits shapes in few
    dimensions, tables and embeddings.

    Parameters
    ----------
    n_clusters : int or None
        The number of clusters. None finds it.
    n_neighbors : int
        Neighbours of each point. Fewer are taken for fewer than `8 * n_neighbors` points, or
        where all clusters are tiny; up to twice as many for data that spans many of over 12
        columns.
    min_cluster_size : number or None
        The fewest rows, or the least weight, in a cluster. None is a little over `n_neighbors`
        points. A given `n_clusters` overrides it.
    noise : bool
        Label as -1 the points that are far sparser than their cluster, and small groups that are
        far from any.
    backend, scale, metric, neighbors, n_jobs, memory_limit, client, verbose
        As for every estimator.

    Attributes
    ----------
    merge_tree_ : MergeTree
        The tree over the micro-clusters: a SciPy `linkage`, and the leaves' `weights` and `labels`.
    density_ : array of shape (n_rows,)
        One over the mean distance to the neighbours, times the D-th root of their mean relative
        weight, for D columns.
    labels_, n_clusters_, peaks_, cluster_centers_
        As for every estimator.
    """

    _Analysis = graphdpc.Analysis
    _takes_sparse_graph = True
    _takes_peaks = False

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        n_neighbors: int = 10,
        min_cluster_size: float | None = None,
        noise: bool = False,
        backend: str = "auto",
        scale: str | None = None,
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
        self.min_cluster_size = min_cluster_size
        self.noise = noise

    @property
    def merge_tree_(self) -> graphdpc.MergeTree:
        fitted = self._fitted()
        return graphdpc.merge_tree(fitted.index.backend, fitted.analysis, fitted.clustering)

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_count("n_neighbors", self.n_neighbors)
        check_number("min_cluster_size", self.min_cluster_size)
        check_flag("noise", self.noise)

    def _bytes_per_point(self, n_points: int, n_columns: int) -> int:
        return graphdpc.bytes_per_point(int(self.n_neighbors), n_points, n_columns)

    def _analyse(self, index: Index, weights: Array) -> graphdpc.Analysis:
        return graphdpc.analyse(index, weights, int(self.n_neighbors))

    def _cut(self, index: Index, weights: Array, analysis: Any, peaks: Array | None) -> Clustering:
        count = None if self.n_clusters is None else int(self.n_clusters)
        return graphdpc.cut(index, weights, analysis, count, self.min_cluster_size, self.noise)
