"""What NGMM keeps of a fit. Each field is a part of the model file."""

from typing import NamedTuple

from gpudpc.backend import Array


class Analysis(NamedTuple):
    """What serves every count."""

    neighbor_distances: Array  # (n, K) float64
    neighbor_positions: Array  # (n, K) int32
    density: Array  # (n,)
    parents: Array  # (n,) int32: each point's representative
    cores: Array  # (m,) int32 positions, the densest first
    deltas: Array  # (m,)
    leaders: Array  # (m,) int32: the place in `cores` of the densest core in the same component
    # The spanning forest of the micro-clusters, as places in `cores`. A component has all of its
    # links, from the most similar down, or none if it was costly and held at most one peak.
    link_firsts: Array
    link_seconds: Array
