"""The evidence that a merge joined different clusters. It is weighed on the host."""

import math
from typing import NamedTuple

import numpy as np

from gpudpc.backend import Backend
from gpudpc.backend.host import jit
from gpudpc.methods.graphdpc.analysis import Analysis
from gpudpc.methods.graphdpc.regime import Regime, regime_of
from gpudpc.methods.graphdpc.tree import add_up, highest_under

VOID = 1e-4  # a cut below this share of one point's volume spans empty space
_LEAF_HEIGHT = 3.5  # where micro-clusters of weight 1 would merge in even data
# A border follows chance gaps, so even data has valleys too: this deep along a wide border, and
# twice as deep where a thin curve breaks.
_CHANCE_DEPTH = 0.35
_LONGEST = 3.0  # log of the cut beyond which a cluster's shape, not chance, limits that certainty
_BULKY = 1000
_LINE_DIMENSION, _LINE_COST = 1.5, 8.0  # on a line, any one gap between points breaks the graph
_FAINT_CUT, _FAINT_COHESION = 0.01, 0.001  # smaller ones tell no more
_NARROWEST_NECK, _VOID_HINT = 5.0, 4.0
_VOID_STRENGTH, _GAP_STRENGTH = 9.0, 2.0


class Splits(NamedTuple):
    """What is known of each merge before the count is."""

    children: np.ndarray
    evidence: np.ndarray
    hints: np.ndarray  # too weak to prove a split, but a guide when the count demands one
    strength: np.ndarray  # the evidence, but across empty space only the gap's width counts
    shares: np.ndarray  # (2, m - 1) log of each side's share of all weight, the lighter first
    lighter: np.ndarray  # the lighter side's weight, as the user counts it
    is_big: np.ndarray  # whether both sides have more points, or more weight, than a list
    is_void: np.ndarray
    n_points: int
    regime: Regime


def heights(children: np.ndarray, records: np.ndarray) -> np.ndarray:
    """Return each node's height: minus its score, but never below a child's."""
    return highest_under(children, -records[:, 2], -math.inf)


def weigh_splits(backend: Backend, analysis: Analysis) -> Splits:
    """Add up the signs that each merge joined different clusters."""
    children, records = backend.to_host(analysis.children), backend.to_host(analysis.records)
    regime, m, cuts = regime_of(analysis.blend), len(analysis.peaks), records[:, 0].copy()
    weight, volume, level, points, inner = _node_sums(backend, analysis, children, cuts)
    first, second = children.T.astype(np.intp)
    swap = weight[first] > weight[second] * (1 + 1e-9)
    light, heavy = np.where(swap, second, first), np.where(swap, first, second)
    log_weight, log_cuts = np.log(weight), np.log(cuts + _FAINT_CUT)
    is_big = np.maximum(weight, points) > analysis.n_neighbors + 1e-6

    # How much more loosely the sides hold to each other than the tighter one holds together.
    births, drops = _LEAF_HEIGHT + 0.5 * log_weight, np.empty(m - 1)
    _measure_drops(light, heavy, heights(children, records), weight, births, drops)
    drops = np.log1p(drops)
    evidence = regime.bias + regime.dimension * math.log(analysis.dimension) + regime.drop * drops

    # A weak split inside a group that stands well apart is only the texture of that group.
    shadows = np.zeros(2 * m - 1)
    _cast_shadows(children, drops, is_big, shadows)
    evidence -= regime.shadow * np.maximum(shadows[m:] - drops, 0)

    # How much sparser the border is than the sides. The longer the border, the surer its depth.
    level = level / weight
    valleys = records[:, 1] / cuts - (level[light] + level[heavy]) / 2
    depths = np.arcsinh(valleys * min(analysis.dimension, 3))
    evidence += regime.valley * depths
    evidence += regime.long_valley * (depths - _CHANCE_DEPTH) * np.clip(log_cuts, 0, _LONGEST)

    # A long, thin group has many places at which chance can open a gap, which then has no depth.
    widths = highest_under(children, cuts, 1.0)
    log_widths = np.log(np.maximum(widths[light], widths[heavy]))
    evidence -= regime.tries * (log_weight[heavy] - 2 * log_widths)
    evidence -= _LINE_COST * max(_LINE_DIMENSION - analysis.dimension, 0)
    shallowness = np.maximum(2 * _CHANCE_DEPTH - depths, 0)
    evidence -= regime.chance_gap * shallowness * np.maximum(1 - log_cuts, 0)

    # Few of the lighter side's edges should cross, and most of each side's should stay inside it.
    evidence -= regime.leak * (log_cuts - np.log(volume[light]))
    cohesion = inner / volume + _FAINT_COHESION
    evidence += regime.cohesion * np.log(np.minimum(cohesion[light], cohesion[heavy]))
    # Even within one cluster, a bulkier side has a smaller share of its points at the border.
    evidence -= regime.bulk * np.maximum(log_weight[light] - math.log(_BULKY), 0)

    point_volume = volume / points
    is_void = cuts < VOID * np.minimum(point_volume[light], point_volume[heavy])
    necks = np.minimum(log_widths - log_cuts, _NARROWEST_NECK)
    gaps = valleys - np.abs(level[light] - level[heavy]) / 2  # as the sparser side sees them
    return Splits(
        children,
        evidence,
        regime.neck * necks + _VOID_HINT * is_void,
        np.where(is_void, _VOID_STRENGTH + _GAP_STRENGTH * gaps, evidence),
        np.stack([log_weight[light], log_weight[heavy]]) - log_weight[-1],
        weight[light] * analysis.mean_weight,
        is_big[light] & is_big[heavy],
        is_void,
        len(analysis.groups),
        regime,
    )


def _node_sums(
    backend: Backend, analysis: Analysis, children: np.ndarray, cuts: np.ndarray
) -> np.ndarray:
    """Return five rows over the nodes: the three totals, the points, and the inner volume."""
    m = len(analysis.peaks)
    sums = np.zeros((2 * m - 1, 5))
    sums[:m, :3], sums[:m, 3] = backend.to_host(analysis.totals), backend.to_host(analysis.sizes)
    sums[:m, 4], sums[m:, 4] = backend.to_host(analysis.inner), 2 * cuts
    add_up(children, sums)
    return np.ascontiguousarray(sums.T)


@jit
def _measure_drops(
    light: np.ndarray,
    heavy: np.ndarray,
    height: np.ndarray,
    weight: np.ndarray,
    births: np.ndarray,
    drops: np.ndarray,
) -> None:
    """Find how far each merge is above its sides' births, given those of the leaves.

    A group is born at its merge, but one that only absorbs a much lighter one stays nearly as old.
    """
    m = len(light) + 1
    for i in range(m - 1):
        a, b = light[i], heavy[i]
        drops[i] = max(height[m + i] - min(births[a], births[b]), 0.0)
        renewal = min(1.0, 3 * weight[a] / weight[b])
        births[m + i] = renewal * height[m + i] + (1 - renewal) * births[b]


@jit
def _cast_shadows(
    children: np.ndarray, drops: np.ndarray, is_big: np.ndarray, shadows: np.ndarray
) -> None:
    """Give each node the largest drop of a merge above it that joined it to a big group."""
    m = len(children) + 1
    for i in range(m - 2, -1, -1):
        for side in range(2):
            drop = drops[i] if is_big[children[i, 1 - side]] else 0.0
            shadows[children[i, side]] = max(shadows[m + i], drop)
