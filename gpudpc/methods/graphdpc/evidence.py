"""The evidence that a merge joined different clusters, and the choice of the merges to undo.

All of it runs on the host, on arrays with one entry for each merge.
"""

import math
from typing import NamedTuple

import numpy as np

from gpudpc.backend import Backend
from gpudpc.backend.host import jit
from gpudpc.methods.graphdpc.analysis import Analysis
from gpudpc.methods.graphdpc.regime import Regime, regime_of
from gpudpc.methods.graphdpc.tree import highest_under, lift, node_sums

VOID = 1e-4  # a cut below this share of one point's volume spans empty space
_LEAF_HEIGHT = 3.5  # where micro-clusters of weight 1 would merge in even data
_DEEPEST_SHADOW = math.log1p(12)
_CERTAIN = 1e3  # more than any evidence
# Size adds to the evidence up to this many times the mean size of a cluster, in logs. A given
# count may need a split that the data hardly shows, and then a large group is the better guess.
_SIZE_CAP, _SIZE_CAP_GIVEN = 0.3, 1.3


class Splits(NamedTuple):
    """What is known of each merge before the count is."""

    children: np.ndarray
    evidence: np.ndarray
    shares: np.ndarray  # (2, m - 1) log of each side's share of all weight, the lighter first
    lighter: np.ndarray  # the lighter side's weight, as the user counts it
    is_big: np.ndarray  # whether both sides have as many points, or as much weight, as a list
    is_void: np.ndarray
    regime: Regime


def heights(children: np.ndarray, records: np.ndarray) -> np.ndarray:
    """Return each node's height: minus its score, but never below a child's."""
    return highest_under(children, -records[:, 2], -math.inf)


def weigh_splits(backend: Backend, analysis: Analysis) -> Splits:
    """Add up the signs that each merge joined different clusters."""
    children, records = backend.to_host(analysis.children), backend.to_host(analysis.records)
    leaves = np.column_stack([backend.to_host(analysis.totals), backend.to_host(analysis.sizes)])
    nodes, regime = node_sums(children, leaves), regime_of(analysis.blend)
    weight, volume, level, points = nodes.T
    swap = weight[children[:, 0]] > weight[children[:, 1]] * (1 + 1e-9)
    light = np.where(swap, children[:, 1], children[:, 0])
    heavy = np.where(swap, children[:, 0], children[:, 1])
    cuts, log_weight, m = records[:, 0], np.log(weight), len(leaves)

    # How much more loosely the sides hold to each other than the tighter one holds together.
    births = _LEAF_HEIGHT + 0.5 * log_weight
    drops = np.empty(m - 1)
    _measure_drops(light, heavy, heights(children, records), weight.copy(), births, drops)
    drops = np.log1p(drops)
    # How much deeper a split around this one is.
    is_big = np.maximum(weight, points) > analysis.n_neighbors + 1e-6
    shadows = np.zeros(2 * m - 1)
    _cast_shadows(children, np.minimum(drops, _DEEPEST_SHADOW), is_big, shadows)
    # How much sparser the border is than the sides, as a log of densities.
    level = level / weight
    valleys = records[:, 1] / cuts - (level[light] + level[heavy]) / 2
    # A long, thin group has many places at which chance can open a gap.
    widths = highest_under(children, cuts, 1.0)
    tries = log_weight[heavy] - 2 * np.log(np.maximum(widths[light], widths[heavy]))

    evidence = (
        regime.bias
        + regime.dimension * math.log(analysis.dimension)
        + regime.drop * drops
        + regime.valley * np.arcsinh(valleys * min(analysis.dimension, 3))
        - regime.shadow * np.maximum(shadows[m:] - drops, 0)
        - regime.tries * tries
        - regime.leak * np.log((cuts + 0.01) / volume[light])
    )
    point_volume = volume / points
    return Splits(
        children,
        evidence,
        np.stack([log_weight[light], log_weight[heavy]]) - log_weight[-1],
        weight[light] * analysis.mean_weight,
        is_big[light] & is_big[heavy],
        cuts < VOID * np.minimum(point_volume[light], point_volume[heavy]),
        regime,
    )


def find_splits(splits: Splits, least_weight: float | None) -> np.ndarray:
    """Return the merges to undo when no count is given.

    A side's size is judged against the mean size of a cluster, which depends on the count. So this
    takes the largest count that the evidence at that count supports.
    """
    allowed = splits.is_big if least_weight is None else splits.lighter >= least_weight * (1 - 1e-9)
    evidence = np.where(allowed, splits.evidence + _CERTAIN * splits.is_void, -math.inf)
    count = int(allowed.sum()) + 1
    while True:
        bar = splits.regime.parsimony * math.log(count)
        found = np.flatnonzero(_at_count(splits, evidence, count, _SIZE_CAP) > bar)
        if len(found) + 1 >= count:
            return found
        count = len(found) + 1


def best_splits(splits: Splits, count: int) -> np.ndarray:
    """Return the merges to undo for a count of at most the number of leaves."""
    evidence = splits.evidence.copy()
    evidence[find_splits(splits, None)] += _CERTAIN
    evidence = _at_count(splits, evidence, count, _SIZE_CAP_GIVEN)
    if count == 1:
        return np.empty(0, np.int64)
    contenders = np.flatnonzero(evidence >= np.partition(evidence, 1 - count)[1 - count])
    # Of equal ones the later merge comes first, since the splits under it need it.
    return contenders[np.argsort(evidence[contenders], kind="stable")[1 - count :]]


def _at_count(splits: Splits, evidence: np.ndarray, count: int, cap: float) -> np.ndarray:
    """Add the evidence of the sides' sizes, and that of the splits inside them."""
    smaller, larger = np.minimum(splits.shares + math.log(count), cap)
    evidence = evidence + splits.regime.smaller * smaller + splits.regime.larger * larger
    evidence = np.round(evidence, 6)  # the last bits differ by backend
    lift(splits.children, evidence, np.empty(2 * len(evidence) + 1))
    return evidence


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
