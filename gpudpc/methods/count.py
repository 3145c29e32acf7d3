"""The number of clusters, read from the gaps between sorted decision scores."""

import numpy as np

from gpudpc.backend import Array, Backend
from gpudpc.methods.clustering import rounded

_FLOOR = 4.0  # times an ordinary score, added to all so that ratios of small ones count for little
_FIRST_ORDINARY = 4  # the place of the ordinary score, at the least
_WIDEST_GAP = 2.0  # in logarithms; so one freak score does not hide the gaps behind it
_BESIDE = 4  # gaps on either side that support a gap
_SUPPORT = 0.25
_LAST_WEIGHED = 256  # beyond, the steps in the scores of rounded data would pass for gaps
_FIRST_GAP = 0.75  # the top score is large by convention, so its gap is trusted less


def count_from_scores(backend: Backend, scores: Array) -> int:
    """Return how many of the highest scores stand clear of the rest: 1 to `len(scores)`.

    `scores` holds one finite float64 value for each candidate peak, in any order and any unit.
    Most of them should be ordinary points: the count is at most about a quarter of the length.

    Among scores of chance alone, the logarithmic gap after the k-th is about 1 / k. So each gap
    is weighed by √k, together with the gaps beside it, and the heaviest is the cut.
    """
    positive = backend.xp.sort(scores[scores > 0])
    if len(positive) < 3:
        return 1
    ordinary = max(_FIRST_ORDINARY, min(len(scores) // 10, len(positive) // 3))
    top = backend.to_host(rounded(backend, positive[-(ordinary * 5 // 2 + 1) :]))[::-1]
    levels = np.log(top / top[min(ordinary, len(top) - 1)] + _FLOOR)
    gaps = np.minimum(levels[:-1] - levels[1:], _WIDEST_GAP)

    k = np.arange(1, len(gaps) + 1)
    beside, fallen = np.minimum(k // 5, _BESIDE), np.concatenate([[0.0], gaps.cumsum()])
    around = fallen[np.minimum(k + beside, len(gaps))] - fallen[k - 1 - beside]
    evidence = (gaps + _SUPPORT * around) * np.sqrt(np.minimum(k, _LAST_WEIGHED))
    # One cluster also wins where no gap stands out from the usual.
    evidence[0] = _FIRST_GAP * evidence[0] + np.median(gaps * k)
    return int(evidence.argmax()) + 1
