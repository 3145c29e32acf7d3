"""Choose the merges to undo, with or without a given count."""

import math

import numpy as np

from gpudpc.methods.graphdpc.evidence import Splits
from gpudpc.methods.graphdpc.tree import lift

_CERTAIN = 1e4  # more than any evidence
# With fewer points than this, chance draws shorter valleys, and so do true splits.
_MANY_POINTS, _FADING = 600, 1.3
_CROWD = 35
_SIZE_CAP = 0.55  # size adds to the evidence up to this far above a cluster's mean size, in logs


def find_splits(splits: Splits, least_weight: float | None) -> np.ndarray:
    """Return the merges to undo when no count is given.

    A side's size is judged against the mean size of a cluster, which depends on the count. So this
    takes the largest count that the evidence at that count supports. One split must then pass
    by a clear margin, since chance alone lets a few scrape through in a single cluster.
    """
    allowed = splits.is_big if least_weight is None else splits.lighter >= least_weight * (1 - 1e-9)
    evidence = np.where(allowed, splits.evidence + _CERTAIN * splits.is_void, -math.inf)
    regime, count = splits.regime, int(allowed.sum()) + 1
    first = regime.first * min(splits.n_points / _MANY_POINTS, 1) ** _FADING
    while count > 1:
        bar = regime.parsimony * math.log(count) + first / (count - 1)
        judged = _at_count(splits, evidence, count)
        found = np.flatnonzero(judged > bar)
        if len(found) + 1 < count:
            count = len(found) + 1
        elif judged.max() > bar + regime.margin * math.log(count - 1):
            # Among very many clusters, chance has very many tries at splitting one.
            return np.flatnonzero(judged > bar + regime.crowd * max(math.log(count / _CROWD), 0))
        else:
            break
    return np.empty(0, np.int64)


def best_splits(splits: Splits, count: int) -> np.ndarray:
    """Return the merges to undo for a count of at most the number of leaves.

    The splits that need no count come first, so the count that is found gives the same clusters.
    """
    if count == 1:
        return np.empty(0, np.int64)
    found, bonus = find_splits(splits, None), splits.hints.copy()
    # Where true splits must be left out, those of small groups cost least.
    sizes = np.minimum(splits.shares[0, found] + math.log(count), _SIZE_CAP)
    bonus[found] = _CERTAIN + splits.regime.thrift * sizes
    evidence = _at_count(splits, splits.strength + bonus, count)
    contenders = np.flatnonzero(evidence >= np.partition(evidence, 1 - count)[1 - count])
    # Of equal ones the later merge wins, since the splits under it need it.
    return contenders[np.argsort(evidence[contenders], kind="stable")[1 - count :]]


def _at_count(splits: Splits, evidence: np.ndarray, count: int) -> np.ndarray:
    """Add the evidence of the sides' sizes, and that of the splits inside them."""
    smaller, larger = np.minimum(splits.shares + math.log(count), _SIZE_CAP)
    evidence = evidence + splits.regime.smaller * smaller + splits.regime.larger * larger
    evidence = np.round(evidence, 6)  # the last bits differ by backend
    lift(splits.children, evidence, np.empty(2 * len(evidence) + 1))
    return evidence
