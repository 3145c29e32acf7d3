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
    parent_share: float  # of a point's neighbours, the nearest among which its parent is sought
    sharpness: float
    one_way: float
    power: float
    valley_cost: float
    # The evidence for a split: see `evidence`.
    bias: float
    drop: float
    valley: float
    shadow: float
    tries: float
    leak: float
    dimension: float
    smaller: float
    larger: float
    parsimony: float

    @property
    def rule(self) -> MergeRule:
        return MergeRule(self.power, self.valley_cost)


FEW = Regime(
    parent_share=1.0, sharpness=1.0, one_way=0.2, power=0.5, valley_cost=6.0,
    bias=-3.3, drop=2.6, valley=1.8, shadow=1.3, tries=0.4, leak=0.0, dimension=0.0,
    smaller=2.0, larger=0.0, parsimony=0.0,
)  # fmt: skip
MANY = Regime(
    parent_share=0.2, sharpness=0.5, one_way=1.0, power=1.0, valley_cost=2.0,
    bias=-3.8, drop=1.2, valley=1.0, shadow=0.0, tries=0.0, leak=1.2, dimension=0.8,
    smaller=1.8, larger=0.9, parsimony=0.5,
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
