"""DPC and FCDPC."""

from typing import Any

from gpudpc.backend import Array, Profile
from gpudpc.checks import check_choice, check_flag, check_number
from gpudpc.estimators.counted import CountedClusterer
from gpudpc.index import Index
from gpudpc.methods.clustering import Clustering
from gpudpc.methods.radius import dpc


class _RadiusPeaks(CountedClusterer):
    """What DPC and FCDPC share: all but the choice of density and score."""

    _Analysis = dpc.Analysis
    quantile: float | None
    radius: float | None
    noise: bool

    def _variant(self) -> tuple[Profile, dpc.Score]:
        raise NotImplementedError

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_number("quantile", self.quantile, most=1)
        check_number("radius", self.radius)
        check_flag("noise", self.noise)
        if self.quantile is not None and self.radius is not None:
            raise ValueError(
                f"Give quantile or radius, not both; got quantile={self.quantile!r} and "
                f"radius={self.radius!r}."
            )

    def _bytes_per_point(self, n_points: int, n_columns: int) -> int:
        return dpc.bytes_per_point(
            n_points, n_columns, self.quantile is None and self.radius is None
        )

    def _analyse(self, index: Index, weights: Array) -> dpc.Analysis:
        return dpc.analyse(index, weights, *self._variant(), self.quantile, self.radius)

    def _cut(self, index: Index, weights: Array, analysis: Any, peaks: Array | None) -> Clustering:
        return dpc.cut(index, analysis, self.n_clusters, peaks, self.noise)


class DPC(_RadiusPeaks):
    """Density-peak clustering (Rodriguez and Laio, 2014).

    A centre is a dense point that is far from every denser one. Each other point takes the label
    of its nearest denser point. `DPC(density="cutoff", score="comparative")` is CDPC.

    Parameters
    ----------
    n_clusters : int or None
        The number of clusters. None finds it from the sorted scores.
    density : "gaussian", "cutoff" or "fuzzy"
        How a row at distance d counts: exp(-d² / radius²), 1 within the radius, or 1 - d / radius.
    score : "delta" or "comparative"
        Density times the distance to the nearest denser point; or times that distance less the
        distance to the nearest less dense point.
    quantile : float in (0, 1] or None
        Sets the radius to this quantile of the distances between rows.
    radius : float or None
        The radius, in scaled units. With neither this nor `quantile`, it is chosen from the data
        and the time is near linear. A given one is summed exactly, which can take quadratic time.
    noise : bool
        Label each cluster's halo -1.
    backend, scale, metric, neighbors, n_jobs, memory_limit, client, verbose
        As for every estimator.

    Attributes
    ----------
    radius_ : float
        The radius that was used, in scaled units.
    delta_ : array of shape (n_rows,)
        The distance to the nearest denser point; for the densest, to the farthest point.
    halo_ : bool array of shape (n_rows,)
        The rows that are no denser than the densest row of their cluster's border.
    labels_, n_clusters_, density_, peaks_, cluster_centers_
        As for every estimator.
    """

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        density: Profile = "gaussian",
        score: dpc.Score = "delta",
        quantile: float | None = None,
        radius: float | None = None,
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
        self.density = density
        self.score = score
        self.quantile = quantile
        self.radius = radius
        self.noise = noise

    # scikit-learn calls any attribute named `score` as a method, so this parameter can be set like
    # the others but is read only through `get_params`.
    @property
    def score(self) -> dpc.Score:
        raise AttributeError("DPC has no score method. Its parameter is get_params()['score'].")

    @score.setter
    def score(self, value: dpc.Score) -> None:
        self._score = value

    @classmethod
    def _get_param_names(cls) -> list[str]:
        return [name for name in super()._get_param_names() if name != "score"]

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """Return the parameters by name."""
        return dict(sorted((super().get_params(deep) | {"score": self._score}).items()))

    def _check_parameters(self) -> None:
        super()._check_parameters()
        check_choice("density", self.density, ("gaussian", "cutoff", "fuzzy"))
        check_choice("score", self._score, ("delta", "comparative"))

    def _variant(self) -> tuple[Profile, dpc.Score]:
        return self.density, self._score


class FCDPC(_RadiusPeaks):
    """Comparative density peaks with a fuzzy neighbourhood.

    This is `DPC(density="fuzzy", score="comparative", scale="minmax")`. See `DPC` for the
    parameters and the fitted attributes.
    """

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        quantile: float | None = None,
        radius: float | None = None,
        noise: bool = False,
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
        self.quantile = quantile
        self.radius = radius
        self.noise = noise

    def _variant(self) -> tuple[Profile, dpc.Score]:
        return "fuzzy", "comparative"
