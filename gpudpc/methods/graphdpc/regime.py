"""The settings that differ between few dimensions and many.

In few dimensions, clusters are told apart by valleys of density. In many, distances differ too
little to show valleys, and what counts is how few edges leave a group.
"""

import math
from typing import NamedTuple

from gpudpc.backend.links import MergeRule

_FEW_DIMENSIONS, _MANY_DIMENSIONS = 3, 8


class Regime(NamedTuple):
    """The constants of the method.

    The weights of the evidence were fitted to labelled sets, most of them generated, and checked
    on others.
    """

    # The graph and the tree.
    smoothing: float  # the share of a point's level that its neighbours' levels make up
    parent_share: float  # of a point's neighbours, the nearest among which its parent is sought
    sharpness: float
    one_way: float
    power: float
    valley_cost: float
    # The weight of each sign in the evidence for a split: see evidence.py.
    bias: float
    dimension: float
    drop: float
    shadow: float
    valley: float
    long_valley: float
    chance_gap: float
    tries: float
    leak: float
    cohesion: float
    bulk: float
    smaller: float
    larger: float
    neck: float  # this and the next only for a given count
    thrift: float
    # For k clusters, a split must pass parsimony · log k + first / (k - 1), and the best one must
    # pass that by margin · log(k - 1). For a large k, the bar then rises by crowd · log k.
    parsimony: float
    first: float
    margin: float
    crowd: float

    @property
    def rule(self) -> MergeRule:
        return MergeRule(self.power, self.valley_cost)


FEW = Regime(
    smoothing=0.5, parent_share=1.0, sharpness=1.0, one_way=0.2, power=0.5, valley_cost=6.0,
    bias=-4.2, dimension=0.0, drop=4.7, shadow=1.85, valley=1.5, long_valley=0.7, chance_gap=0.5,
    tries=0.3, leak=0.0, cohesion=0.0, bulk=0.0, smaller=3.1, larger=0.35, neck=0.9, thrift=1.0,
    parsimony=-0.16, first=3.1, margin=0.9, crowd=0.9,
)  # fmt: skip
MANY = Regime(
    smoothing=0.0, parent_share=0.1, sharpness=0.5, one_way=1.0, power=1.0, valley_cost=2.0,
    bias=-6.55, dimension=1.0, drop=2.4, shadow=0.0, valley=1.0, long_valley=0.0, chance_gap=0.0,
    tries=0.2, leak=1.5, cohesion=0.9, bulk=0.4, smaller=2.9, larger=1.3, neck=0.0, thrift=0.0,
    parsimony=0.4, first=0.0, margin=0.6, crowd=0.0,
)  # fmt: skip


def blend_of(n_columns: int, dimension: float) -> float:
    """Place data between few dimensions (0) and many (1), from its estimated `dimension`.

    The estimate runs low beyond a surface's 2, the more so the higher the truth.
    """
    spanned = min(n_columns, max(3 * dimension - 3, 1))
    place = math.log(spanned / _FEW_DIMENSIONS) / math.log(_MANY_DIMENSIONS / _FEW_DIMENSIONS)
    return min(max(place, 0.0), 1.0)


def regime_of(blend: float) -> Regime:
    """Interpolate every constant."""
    return Regime(*(few + blend * (many - few) for few, many in zip(FEW, MANY, strict=True)))
