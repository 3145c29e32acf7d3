"""Turn flags into estimator parameters."""

import inspect
import sys
from argparse import Namespace
from typing import Any

import gpudpc
from gpudpc.cli.arguments import MACHINE_PARAMETERS, METHOD_PARAMETERS, METHODS, flag_of

_WITH_PEAKS = ("ngmm", "dpc", "cdpc", "fcdpc")


def machine_parameters(arguments: Namespace) -> dict[str, Any]:
    """Return the parameters that say where and how a job runs, and leave its result alone."""
    given = {name: value for name, value in vars(arguments).items() if name in MACHINE_PARAMETERS}
    return {"verbose": sys.stderr.isatty(), **given}


def new_model(arguments: Namespace) -> Any:
    """Build the estimator of `cluster`, refusing a flag that its method lacks."""
    method = arguments.method
    given = {name: value for name, value in vars(arguments).items() if name in METHOD_PARAMETERS}
    for name in given:
        if not _takes(method, name):
            _refuse(flag_of(name), method, [each for each in METHODS if _takes(each, name)])
    if arguments.peaks and method not in _WITH_PEAKS:
        _refuse("--peaks", method, list(_WITH_PEAKS))
    if arguments.plot_kind == "decision-graph" and method not in _WITH_PEAKS:
        _refuse("--plot-kind decision-graph", method, list(_WITH_PEAKS))
    if arguments.plot_kind == "tree" and method != "graphdpc":
        _refuse("--plot-kind tree", method, ["graphdpc"])
    if arguments.plot_kind and not arguments.plot:
        raise ValueError("--plot-kind needs --plot FILE.")
    if arguments.peaks and "n_clusters" in given:
        raise ValueError("--peaks sets the count, so it cannot go with --n-clusters.")

    if given.get("scale") == "none":
        given["scale"] = None
    estimator, fixed = METHODS[method]
    return getattr(gpudpc, estimator)(**fixed, **given, **machine_parameters(arguments))


def _takes(method: str, parameter: str) -> bool:
    estimator, fixed = METHODS[method]
    parameters = inspect.signature(getattr(gpudpc, estimator)).parameters
    return parameter in parameters and parameter not in fixed


def _refuse(flag: str, method: str, others: list[str]) -> None:
    raise ValueError(f"{flag} does not apply to --method {method}; it is for {', '.join(others)}.")
