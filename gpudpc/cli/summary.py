"""The lines that tell the user what a command read, chose and found."""

import sys
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from gpudpc.cli.inputs import Input
from gpudpc.tables.coordinates import find_coordinates
from gpudpc.tables.table import listed

_SIZES_SHOWN = 10


def print_summary(
    source: Path,
    data: Input,
    model: Any,
    labels: np.ndarray,
    written: Iterable[Path | None],
    seconds: dict[str, float],
) -> None:
    """Print the summary on standard error."""
    notes = f" ({'; '.join(data.notes)})" if data.notes else ""
    left_out = [f"{name} ({why})" if why else name for name, why in data.left_out.items()]
    columns = listed(data.names, most=20 if len(data.names) <= 20 else 5)
    stages = ", ".join(f"{stage} {time:.2f}" for stage, time in seconds.items())
    lines = {
        "input": f"{source}, {len(labels):,} rows{notes}",
        "columns": f"{columns} ({len(data.names):,} in all)",
        "left out": listed(left_out, most=40),
        "method": _method(model),
        "clusters": _sizes(labels),
        "wrote": ", ".join(str(path) for path in written if path),
        "time": f"{sum(seconds.values()):.2f} s ({stages})",
    }
    if model.metric == "euclidean" and find_coordinates(data.names):
        lines["hint"] = "for distances on the globe, fit with --metric haversine"
    for name, text in lines.items():
        if text:
            print(f"{name + ':':10}{text}", file=sys.stderr)


def _method(model: Any) -> str:
    scaling = f", {model.scale} scaling" if model.scale and model.metric == "euclidean" else ""
    recall = f" (recall {model.recall_:.3f})" if model.neighbors_ == "approximate" else ""
    return (
        f"{type(model).__name__}, {model.metric}{scaling}, {model.neighbors_} neighbours{recall}, "
        f"backend {model.backend_}"
    )


def _sizes(labels: np.ndarray) -> str:
    counts = np.bincount(labels + 1)
    noise, sizes = counts[0], counts[1:][counts[1:] > 0]
    text = f"{len(sizes):,}"
    if len(sizes):
        text += f", of {listed([str(size) for size in sizes], _SIZES_SHOWN)} rows"
    return text + (f"; {noise:,} row(s) are noise" if noise else "")
