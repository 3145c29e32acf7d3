"""What all the estimators share. (The hooks are final; the lead is filling in the rest.)"""

from typing import Any, ClassVar

from sklearn.base import BaseEstimator, ClusterMixin

from gpudpc.backend import Array
from gpudpc.index import Index
from gpudpc.methods.clustering import Clustering


class Clusterer(ClusterMixin, BaseEstimator):
    """Turns rows into points and an index, runs a method on them, and labels the rows.

    A subclass lists every parameter in its own `__init__`, stores its own, passes the shared ones
    here, and fills in the hooks below. The base does fit, predict, predict_proba, save and the
    fitted attributes, and numbers the clusters by weight.
    """

    # A NamedTuple of backend arrays, Python numbers and None: what `_analyse` returns. It is saved
    # with the model field by field, and its arrays follow the index's positions.
    _Analysis: ClassVar[Any]
    _takes_sparse_graph: ClassVar[bool] = False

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
        # Defaults: "auto", (see api), "euclidean", "auto", None, None, None, False
        self.backend = backend
        self.scale = scale
        self.metric = metric
        self.neighbors = neighbors
        self.n_jobs = n_jobs
        self.memory_limit = memory_limit
        self.client = client
        self.verbose = verbose

    def _check_parameters(self) -> None:
        """Raise ValueError for a bad parameter (see gpudpc.checks). Overrides call this too."""

    def _bytes_per_point(self, n_points: int, n_columns: int) -> int:
        """Bound the method's peak memory per point, less the index and `backend.memory` tiles."""
        raise NotImplementedError

    def _analyse(self, index: Index, weights: Array) -> Any:
        """Do the costly work that does not depend on the count. Weights are float64, above 0."""
        raise NotImplementedError

    def _cut(self, index: Index, weights: Array, analysis: Any, peaks: Array | None) -> Clustering:
        """Label the points, leaving `analysis` unchanged.

        `peaks` holds distinct positions that the user picked, or is None. The base has checked
        that `self.n_clusters`, where there is one, is None or in 1..index.size.
        """
        raise NotImplementedError


class CountedClusterer(Clusterer):
    """A clusterer with `n_clusters` (which the subclass stores) and `recut`."""

    n_clusters: int | None
    _takes_peaks: ClassVar[bool] = True
