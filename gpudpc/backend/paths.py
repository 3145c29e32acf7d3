"""Shortest paths on a graph."""

from typing import NamedTuple, Protocol

from gpudpc.backend.core import Array


class Graph(NamedTuple):
    """Directed edges in CSR form: those of point i are `offsets[i]:offsets[i + 1]`."""

    offsets: Array  # (n + 1,) int64
    targets: Array  # int32
    lengths: Array  # float64, finite and not negative


class Paths(Protocol):
    """Searches along the edges of a graph."""
