"""Density-peak clustering for millions of rows, on a CUDA GPU or a laptop."""

from importlib import import_module
from typing import Any

# Names load on first use, so that `gpudpc --help` does not wait for scikit-learn and Numba.
_HOMES = {
    "DCMDPC": "estimators.dcmdpc",
    "DPC": "estimators.dpc",
    "FCDPC": "estimators.dpc",
    "GraphDPC": "estimators.graphdpc",
    "NGMM": "estimators.ngmm",
    "distance_matrix": "functions",
    "geodesic_distances": "geodesics",
    "knn": "functions",
    "load": "estimators.loading",
    "mutual_neighbor_graph": "functions",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"gpudpc.{_HOMES[name]}"), name)
    if name == "plot":
        return import_module("gpudpc.plot")
    if name == "__version__":
        return import_module("importlib.metadata").version("gpudpc")
    raise AttributeError(f"module 'gpudpc' has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__all__, "plot"]
